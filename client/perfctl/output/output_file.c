#include "perfctl/output/output_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define SYMLINKS_MAX 40
#define OPEN_FLAGS (O_NOCTTY | O_CLOEXEC)

enum target_kind {
	TARGET_NEW,
	TARGET_FILE,
	TARGET_STREAM,	   /* A pipe, a device, or a descriptor of another process. */
	TARGET_DESCRIPTOR, /* One of perfctl's own descriptors. */
};

struct target {
	enum target_kind kind;
	int descriptor;
	char folder[PATH_MAX]; /* These two are where the path's symlinks lead. */
	char name[PATH_MAX];
};

bool is_same_file(const char *a, const char *b)
{
	struct stat one, other;

	return stat(a, &one) == 0 && stat(b, &other) == 0 && one.st_dev == other.st_dev &&
	       one.st_ino == other.st_ino;
}

static bool is_descriptor_link(const struct target *target, uint64_t *ret_number)
{
	struct statfs system;

	return statfs(target->folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC &&
	       parse_number(basename(strdupa(target->name)), 0, INT_MAX, ret_number) == 0;
}

/* Follows symlinks, and returns true if it stops at one in /proc/PID/fd. */
static bool follow_links(struct target *target, uint64_t *ret_descriptor)
{
	for (int i = 0; i < SYMLINKS_MAX; i++) {
		char copy[PATH_MAX], link[PATH_MAX] = "";

		snprintf(target->folder, PATH_MAX, "%s",
			 dirname(memcpy(copy, target->name, PATH_MAX)));
		if (is_descriptor_link(target, ret_descriptor))
			return true;
		if (readlink(target->name, link, sizeof(link) - 1) < 0 ||
		    snprintf(target->name, PATH_MAX, "%s/%s", link[0] == '/' ? "" : target->folder,
			     link) >= PATH_MAX)
			break;
	}
	return false;
}

static int find_target(const char *path, struct target *ret)
{
	struct stat status;
	uint64_t descriptor;
	bool exists, is_descriptor;

	*ret = (struct target){ TARGET_DESCRIPTOR, STDOUT_FILENO };
	if (streq(path, "-"))
		return 0;
	exists = stat(path, &status) == 0;
	if (!exists && (errno != ENOENT || !*path))
		return -errno;
	if (exists ? S_ISDIR(status.st_mode) : path[strlen(path) - 1] == '/')
		return -EISDIR;

	snprintf(ret->name, PATH_MAX, "%s", path);
	is_descriptor = follow_links(ret, &descriptor);
	if (is_descriptor && (is_same_file(ret->folder, "/proc/self/fd") ||
			      is_same_file(ret->folder, "/proc/thread-self/fd")))
		ret->descriptor = (int)descriptor;
	else if (is_descriptor || (exists && !S_ISREG(status.st_mode)))
		ret->kind = TARGET_STREAM;
	else
		ret->kind = exists ? TARGET_FILE : TARGET_NEW;
	return 0;
}

static int check_target(const char *path, const struct target *target)
{
	CLEANUP(closep) int fd = -1;
	int flags;

	switch (target->kind) {
	case TARGET_NEW:
		return eaccess(target->folder, W_OK | X_OK) < 0 ? -errno : 0;
	case TARGET_FILE:
		/* fs.protected_regular guards other users' files in /tmp only against O_CREAT. */
		fd = open(path, O_WRONLY | O_CREAT | OPEN_FLAGS, 0666);
		return fd < 0 ? -errno : 0;
	case TARGET_STREAM:
		return eaccess(path, W_OK) < 0 ? -errno : 0;
	default:
		flags = fcntl(target->descriptor, F_GETFL);
		return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? -EBADF : 0;
	}
}

int output_file_check(const char *path)
{
	struct target target;

	return find_target(path, &target) ?: check_target(path, &target);
}

int output_file_open(struct output_file *output, const char *path)
{
	CLEANUP(closep) int fd = -1;
	struct target target;
	int r = find_target(path, &target) ?: check_target(path, &target);

	if (r < 0)
		return r;
	if (target.kind == TARGET_DESCRIPTOR)
		fd = fcntl(target.descriptor, F_DUPFD_CLOEXEC, 0);
	else if (target.kind == TARGET_STREAM)
		fd = open(path, O_WRONLY | O_APPEND | OPEN_FLAGS);
	else if ((output->path = strdup(path)))
		fd = memfd_create("perfctl-output", MFD_CLOEXEC);

	output->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!output->file)
		return -errno;
	TAKE_FD(fd);

	/* Past RLIMIT_FSIZE a write then fails, and overwrite() can undo it. */
	signal(SIGXFSZ, SIG_IGN);
	return 0;
}

/* Writes bytes @start to @end of @content at the same place in @fd. */
static int write_part(int fd, const char *content, size_t start, size_t end)
{
	while (start < end) {
		ssize_t n = pwrite(fd, content + start, end - start, (off_t)start);

		if (n <= 0)
			return n < 0 ? -errno : -EIO;
		start += n;
	}
	return 0;
}

/* Writes the part past the old end first, to meet a full disk before anything is lost. */
static int overwrite(int fd, const char *content, size_t size)
{
	CLEANUP(freep) char *old = NULL;
	struct stat status;
	size_t n_shared;
	ssize_t n_saved;
	int r;

	if (fstat(fd, &status) < 0)
		return -errno;
	n_shared = MIN(size, (size_t)status.st_size);
	old = malloc(n_shared + 1);
	if (!old)
		return -ENOMEM;
	n_saved = pread(fd, old, n_shared, 0);

	r = write_part(fd, content, n_shared, size) ?: write_part(fd, content, 0, n_shared);
	if (r == 0 && ((fsync(fd) < 0 && errno != EINVAL) || ftruncate(fd, (off_t)size) < 0))
		r = -errno;
	if (r < 0 && ftruncate(fd, status.st_size) == 0)
		write_part(fd, old, 0, MAX(n_saved, 0));
	return r;
}

/* On a copy-on-write disk, overwriting takes new room, and so would putting the old bytes back. */
static int check_room(const char *folder, size_t size)
{
	CLEANUP(closep) int fd = open(folder, O_WRONLY | O_TMPFILE | OPEN_FLAGS, 0600);

	if (fd >= 0 && fallocate(fd, 0, 0, (off_t)size) < 0 && (errno == ENOSPC || errno == EDQUOT))
		return -errno;
	return 0;
}

static int store(const char *path, const char *content, size_t size)
{
	CLEANUP(closep) int fd = -1;
	struct target target;
	int r = find_target(path, &target) ?: check_room(target.folder, size);

	if (r < 0)
		return r;
	fd = open(path, O_RDWR | O_CREAT | OPEN_FLAGS, 0666);
	if (fd < 0 && errno == EACCES)
		fd = open(path, O_WRONLY | O_CREAT | OPEN_FLAGS, 0666);
	if (fd < 0)
		return -errno;
	r = overwrite(fd, content, size);
	if (r < 0 && target.kind == TARGET_NEW)
		unlink(target.name);
	return r;
}

int output_file_commit(struct output_file *output)
{
	int fd = fileno(output->file), r;
	sigset_t all, old_mask;
	struct stat status;
	char *content;

	if (fflush(output->file) != 0 || ferror(output->file))
		return -(errno ?: EIO);
	if (!output->path)
		return fclose(TAKE(output->file)) != 0 ? -errno : 0;

	if (fstat(fd, &status) < 0)
		return -errno;
	content = mmap(NULL, status.st_size + 1, PROT_READ, MAP_PRIVATE, fd, 0);
	if (content == MAP_FAILED)
		return -errno;

	/* A signal waits until the file is whole again. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &old_mask);
	r = store(output->path, content, status.st_size);
	sigprocmask(SIG_SETMASK, &old_mask, NULL);
	munmap(content, status.st_size + 1);
	return r;
}

void output_file_deinit(struct output_file *output)
{
	fclosep(&output->file);
	free(output->path);
	*output = (struct output_file){};
}
