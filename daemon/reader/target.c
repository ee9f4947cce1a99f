#include "reader/target.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

int proc_open(pid_t pid, const char *name, int flags)
{
	char path[96];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int open_root_in_namespace(pid_t pid, uint32_t mount_namespace)
{
	CLEANUP(closep) int folder = proc_open(pid, "", O_PATH | O_DIRECTORY);
	char link[32] = "", expected[32];
	int fd;

	snprintf(expected, sizeof(expected), "mnt:[%u]", mount_namespace);
	if (folder < 0 || readlinkat(folder, "ns/mnt", link, sizeof(link) - 1) < 0 ||
	    (mount_namespace && !streq(link, expected)))
		return -ESRCH;
	fd = openat(folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int target_open_root(const struct target *target)
{
	const pid_t others[] = { target->parent, 1, getpid() };
	int fd = target->pid ? open_root_in_namespace(target->pid, 0) : -ESRCH;

	for (size_t i = target->mount_namespace ? 0 : 2; fd < 0 && i < ARRAY_SIZE(others); i++)
		fd = open_root_in_namespace(others[i], target->mount_namespace);
	return fd;
}

bool target_is_on_host(const struct target *target)
{
	CLEANUP(closep) int root = open_root_in_namespace(1, target->mount_namespace);

	return root >= 0;
}

int path_open_below(int root, const char *path, bool follow_symlinks, struct stat *ret)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | (follow_symlinks ? 0 : O_NOFOLLOW),
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS |
			   (follow_symlinks ? 0 : RESOLVE_NO_SYMLINKS),
	};
	CLEANUP(closep) int fd = syscall(SYS_openat2, root, path, &how, sizeof(how));

	if (fd < 0 || fstat(fd, ret) < 0)
		return -errno;
	return TAKE_FD(fd);
}

bool path_of_fd(int fd, char ret[PATH_MAX])
{
	char link[32];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	length = readlink(link, ret, PATH_MAX - 1);
	ret[MAX(length, 0)] = '\0';
	return length > 0;
}

int path_reopen(int path_fd)
{
	char name[24];

	snprintf(name, sizeof(name), "fd/%d", path_fd);
	return proc_open(getpid(), name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}
