#include "process/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "process/moved_text.h"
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

bool procfs_parse_any_mapping(char *line, struct mapping_event *ret)
{
	struct mapping_event event = {};
	unsigned int major, minor;
	int path_offset = 0;

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &event.start, &event.end, &event.offset, &major, &minor, &event.inode,
		   &path_offset) != 6)
		return false;
	event.device = makedev(major, minor);
	event.path = line + path_offset;
	*ret = event;
	return true;
}

bool procfs_parse_mapping(char *line, struct mapping_event *ret)
{
	return is_executable(line) && procfs_parse_any_mapping(line, ret);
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

/* Goes through a process's maps, one line behind, so that each is seen with both its neighbours. */
struct copying {
	pid_t tid;
	FILE *out;
	char *below;
	char *line;
};

static void copying_deinit(struct copying *copying)
{
	fclosep(&copying->out);
	free(copying->below);
	free(copying->line);
}

/* Moved text is listed as the part of its file that it is. */
static bool copy_if_moved(const struct copying *copying, const struct mapping_event *copy,
			  char *other_line)
{
	struct mapping_event file;
	uint64_t offset;

	if (!other_line || !procfs_parse_any_mapping(other_line, &file) ||
	    file.inode == copy->inode || !moved_text_find(copying->tid, copy, &file, &offset))
		return false;
	fprintf(copying->out, "%" PRIx64 "-%" PRIx64 " r-xp %" PRIx64 " %x:%x %" PRIu64 " %s\n",
		copy->start, copy->end, offset, major(file.device), minor(file.device), file.inode,
		file.path);
	return true;
}

static int copy_line_before(char *above, void *context)
{
	struct copying *copying = context;
	struct mapping_event mapping;

	if (copying->line && procfs_parse_mapping(copying->line, &mapping) &&
	    !(moved_text_is_possible(mapping.path) &&
	      (copy_if_moved(copying, &mapping, copying->below) ||
	       copy_if_moved(copying, &mapping, above))))
		fprintf(copying->out, "%s\n", copying->line);
	free(EXCHANGE(copying->below, copying->line));
	copying->line = strdup(above);
	return copying->line ? 0 : -ENOMEM;
}

static int copy_executable_lines(pid_t tid, int maps, int output)
{
	CLEANUP(closep) int copy = fcntl(output, F_DUPFD_CLOEXEC, 0);
	CLEANUP(copying_deinit) struct copying copying = { tid, fdopen(copy, "w") };
	int r;

	if (!copying.out)
		return -errno;
	TAKE_FD(copy);
	r = procfs_for_each_line(maps, copy_line_before, &copying)
		    ?: copy_line_before((char[]){ "" }, &copying);
	return r ?: fflush(copying.out) == 0 ? 0 : -errno;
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

	r = maps < 0 ? 0 : copy_executable_lines(scan->tid, maps, call->reply_fd);
	lseek(call->reply_fd, 0, SEEK_SET);

	/* The start time comes last, to vouch that all of this is about the process asked for. */
	return r ?: procfs_read_status(scan->pid, &scan->status)
			    ?: read_start_time(scan->pid, &scan->start_time_ns);
}
