#include "process/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "reader/target.h"

#define STAT_START_TIME_FIELD 22

int procfs_for_each_line(int fd, int (*visit)(char *line, void *context), void *context)
{
	CLEANUP(closep) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	CLEANUP(fclosep) FILE *file = copy < 0 ? NULL : fdopen(copy, "r");
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;
	ssize_t length;
	int r = 0;

	if (!file)
		return -errno;
	TAKE_FD(copy);

	while (r == 0 && (length = getline(&line, &capacity, file)) > 0) {
		if (line[length - 1] == '\n')
			line[length - 1] = '\0';
		r = visit(line, context);
	}
	return r == 0 && !feof(file) ? -errno : r;
}

static int take_status_line(char *line, void *context)
{
	struct procfs_status *status = context;
	struct task_stamp *stamp = &status->stamp;
	const char *value;

	if ((value = skip_prefix(line, "Name:\t")))
		snprintf(stamp->comm, sizeof(stamp->comm), "%s", value);
	else if ((value = skip_prefix(line, "Tgid:")))
		status->tgid = atoi(value);
	else if ((value = skip_prefix(line, "PPid:")))
		status->parent = atoi(value);
	else if ((value = skip_prefix(line, "Uid:")))
		sscanf(value, "%u %u %u", &stamp->uid, &stamp->euid, &stamp->suid);
	else if (skip_prefix(line, "NStgid:\t"))
		stamp->inner_pid = atoi(strrchr(line, '\t'));
	else if (skip_prefix(line, "VmSize:"))
		stamp->flags |= STAMP_HAS_MEMORY;
	return stamp->flags & STAMP_HAS_MEMORY; /* The last line that is needed. */
}

int procfs_read_status(pid_t pid, struct procfs_status *ret)
{
	CLEANUP(closep) int fd = proc_open(pid, "status", O_RDONLY);
	struct procfs_status status = { .stamp.inner_pid = pid };
	struct stat st;
	int r;

	if (fd < 0)
		return fd == -ENOENT ? -ESRCH : fd;
	if (fstat(fd, &st) < 0)
		return -errno;
	r = procfs_for_each_line(fd, take_status_line, &status);
	if (r < 0)
		return r;

	/* The files of an undumpable process belong to root: see task_dump_owner(). */
	if (st.st_uid == status.stamp.euid)
		status.stamp.flags |= STAMP_DUMPABLE;
	*ret = status;
	return 0;
}

bool procfs_has_exited(pid_t pid)
{
	CLEANUP(closep) int fd = syscall(SYS_pidfd_open, pid, 0);

	/* The last two mean that the number now belongs to some thread. */
	if (fd < 0)
		return errno == ESRCH || errno == EINVAL || errno == ENOENT;
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

static bool is_executable(const char *line)
{
	const char *permissions = strchr(line, ' ');

	return permissions && strnlen(permissions, 4) == 4 && permissions[3] == 'x';
}

bool procfs_parse_mapping(char *line, struct mapping_event *ret)
{
	struct mapping_event event = {};
	unsigned int major, minor;
	int path_offset = 0;

	if (!is_executable(line) ||
	    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &event.start, &event.end, &event.offset, &major, &minor, &event.inode,
		   &path_offset) != 6)
		return false;
	event.device = makedev(major, minor);
	event.path = line + path_offset;
	*ret = event;
	return true;
}

static int read_start_time(pid_t pid, uint64_t *ret_ns)
{
	CLEANUP(closep) int fd = proc_open(pid, "stat", O_RDONLY);
	char text[1024] = "";
	const char *field;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return -ESRCH;

	/* The second field is the name in parentheses, which may hold anything. */
	field = strrchr(text, ')');
	for (int i = 2; field && i < STAT_START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return -EIO;
	*ret_ns = strtoull(field, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
	return 0;
}

static int copy_executable_line(char *line, void *context)
{
	return is_executable(line) && dprintf(*(int *)context, "%s\n", line) < 0 ? -errno : 0;
}

int procfs_scan_task(struct reader_call *call)
{
	struct procfs_scan *scan = call->payload;
	CLEANUP(closep) int folder = proc_open(scan->tid, "", O_PATH | O_DIRECTORY);
	CLEANUP(closep) int maps = proc_open(scan->tid, "maps", O_RDONLY);
	ssize_t length = readlinkat(folder, "exe", scan->exe, sizeof(scan->exe) - 1);
	int r;

	scan->exe[MAX(length, 0)] = '\0';
	call->reply_size = sizeof(*scan);
	call->reply_fd = memfd_create("perfd-reply", MFD_CLOEXEC);
	if (call->reply_fd < 0)
		return -errno;

	r = maps < 0 ? 0 : procfs_for_each_line(maps, copy_executable_line, &call->reply_fd);
	lseek(call->reply_fd, 0, SEEK_SET);

	/* The start time comes last, to vouch that all of this is about the process asked for. */
	return r ?: procfs_read_status(scan->pid, &scan->status)
			    ?: read_start_time(scan->pid, &scan->start_time_ns);
}
