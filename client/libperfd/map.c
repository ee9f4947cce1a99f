/*
 * The file is opened afresh for each entry. That leaves no lock to inherit across fork(), and no
 * descriptor that the program could close and reuse for a file of its own.
 */
#include <perfd/map.h>

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "file_limit.h"
#include "util.h"

#define MODE_UNSET (-1)
#define LINE_MAX_BYTES 4096

/*
 * perf ignores a shorter name, so names are padded to this. RETIRED is not, so only perfd reads it.
 */
#define NAME_MIN_BYTES 3
#define RETIRED "-"

static atomic_int current_mode = MODE_UNSET;

/* For each mode, the pid that has run discard_leftover(). A child of fork() must do so again. */
static _Atomic pid_t checked_by[PERFD_MAP_SIDE + 1];

static enum perfd_map_mode mode_from_environment(void)
{
	const char *value = secure_getenv("PERFD_MAP") ?: "";

	if (streq(value, "1"))
		return PERFD_MAP_ON;
	return strcasecmp(value, "side") == 0 ? PERFD_MAP_SIDE : PERFD_MAP_OFF;
}

static enum perfd_map_mode get_mode(void)
{
	int unset = MODE_UNSET;

	if (current_mode == MODE_UNSET)
		atomic_compare_exchange_strong(&current_mode, &unset, mode_from_environment());
	return current_mode;
}

/* Returns the time of day at which this process started, or 0 if /proc does not say. */
static uint64_t process_start_ns(void)
{
	CLEANUP(closep) int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
	char text[1024] = "";
	char *field;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return 0;

	/* proc(5): the name is field 2 and may hold anything; the start time is field 22. */
	field = strrchr(text, ')');
	for (int i = 2; field && i < 22; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	return now_ns(CLOCK_REALTIME) - now_ns(CLOCK_BOOTTIME) +
	       strtoull(field, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

/* Empties what an earlier process with this pid left, since appending would revive its names. */
static int discard_leftover(int fd)
{
	uint64_t start_ns = process_start_ns();
	struct stat status;
	int r = 0;

	/* Without the lock, a thread that also found it old could erase this one's first entry. */
	if (TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
		return -errno;
	if (fstat(fd, &status) < 0 ||
	    (timespec_ns(status.st_mtim) + NS_PER_S < start_ns && ftruncate(fd, 0) < 0))
		r = -errno;
	flock(fd, LOCK_UN);
	return r;
}

static int append_line(enum perfd_map_mode mode, const char *line, size_t length)
{
	/* O_NONBLOCK, so that a FIFO at the path cannot hold the program up. */
	const int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
	CLEANUP(closep) int fd = -1;
	pid_t pid = getpid();
	struct stat status;
	ssize_t written;
	char path[48];

	snprintf(path, sizeof(path), "/tmp/perf-%d%s.map", pid,
		 mode == PERFD_MAP_SIDE ? ".libperfd" : "");
	fd = open(path, flags, 0600);
	if (fd < 0 || fstat(fd, &status) < 0)
		return errno == ENXIO ? -EPERM : -errno;
	if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink != 1)
		return -EPERM;

	if (checked_by[mode] != pid && status.st_size > 0) {
		int r = discard_leftover(fd);

		if (r < 0)
			return r;
	}
	checked_by[mode] = pid;

	if (!file_size_allowed(status.st_size + length))
		return -EFBIG;
	written = TEMP_FAILURE_RETRY(write(fd, line, length));
	if (written < 0)
		return -errno;
	return (size_t)written == length ? 0 : -ENOSPC;
}

static int write_entry(const void *code, size_t size, const char *name, const char *suffix,
		       size_t min_name_bytes)
{
	enum perfd_map_mode mode = get_mode();
	char line[LINE_MAX_BYTES];
	size_t name_start, length;

	if (mode == PERFD_MAP_OFF || size == 0)
		return 0;
	if (!name || !*name || size > UINTPTR_MAX - (uintptr_t)code)
		return -EINVAL;

	name_start = snprintf(line, sizeof(line), "%" PRIxPTR " %zx ", (uintptr_t)code, size);
	snprintf(line + name_start, sizeof(line) - name_start, "%s%s", name, suffix ?: "");
	for (length = name_start; line[length]; length++)
		if ((unsigned char)line[length] < ' ' || line[length] == 0x7f)
			line[length] = ' ';
	while (length < name_start + min_name_bytes)
		line[length++] = ' ';
	line[length++] = '\n';
	return append_line(mode, line, length);
}

int perfd_map_set_mode(enum perfd_map_mode mode)
{
	if ((unsigned int)mode > PERFD_MAP_SIDE)
		return -EINVAL;
	current_mode = mode;
	return 0;
}

int perfd_map_enabled(void)
{
	return get_mode() != PERFD_MAP_OFF;
}

int perfd_map_add(const void *code, size_t size, const char *name)
{
	return write_entry(code, size, name, NULL, NAME_MIN_BYTES);
}

int perfd_map_retire(const void *code, size_t size)
{
	return write_entry(code, size, RETIRED, NULL, 0);
}

void perfd_map_begin(struct perfd_map_generator *generator, const void *start, const char *suffix)
{
	*generator = (struct perfd_map_generator){ .mark = start, .suffix = suffix };
}

int perfd_map_mark(struct perfd_map_generator *generator, const void *end, const char *name)
{
	const void *start = EXCHANGE(generator->mark, end);

	if (!name)
		return 0;
	if ((uintptr_t)end < (uintptr_t)start)
		return -EINVAL;
	return write_entry(start, (uintptr_t)end - (uintptr_t)start, name, generator->suffix,
			   NAME_MIN_BYTES);
}
