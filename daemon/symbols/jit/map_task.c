#include "symbols/jit/map_task.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stddef.h>

#include "base/hash.h"
#include "symbols/jit/dump_parser.h"

#define FILE_MAX_BYTES (UINT64_C(4) << 30)

/* A rewrite is noticed by hashing this much at each end of what was read. */
#define HASHED_BYTES (16 << 10)

/* File times are coarse, so a map written just after its process started can look older. */
#define MTIME_SLACK_NS (50 * NS_PER_MS)

/* A writer that has closed the file, and has been quiet for this long, is done. */
#define QUIET_NS (2 * NS_PER_S)

size_t map_follow_size(const struct map_follow *follow)
{
	return offsetof(struct map_follow, files) + follow->n_files * sizeof(follow->files[0]);
}

void map_file_set_name(struct map_file *file, pid_t inner_pid)
{
	snprintf(file->name, sizeof(file->name), "perf-%d.map", inner_pid);
}

static DIR *open_listing(int folder_fd)
{
	CLEANUP(closep) int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (listing)
		TAKE_FD(fd);
	return listing;
}

static bool is_trusted_owner(const struct target *target, const struct stat *st)
{
	return st->st_uid == target->uid || (st->st_uid == 0 && (st->st_mode & S_IROTH));
}

static bool is_leftover(uint64_t not_before_ns, const struct stat *st)
{
	return timespec_ns(st->st_mtim) + MTIME_SLACK_NS < not_before_ns;
}

static void discover_file(struct map_follow *follow, int folder, const char *name)
{
	struct map_file *file = &follow->files[follow->n_files];
	struct stat st;

	for (size_t i = 0; i < follow->n_files; i++)
		if (streq(follow->files[i].name, name))
			return;
	if (follow->n_files == MAP_FILES_MAX || strlen(name) >= sizeof(file->name) ||
	    fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return;

	/* Files that another user planted must not crowd out the real ones. */
	if (follow->n_files >= MAP_FILES_MAX / 4 && !is_trusted_owner(&follow->target, &st))
		return;

	*file = (struct map_file){ .not_before_ns = follow->not_before_ns };
	memcpy(file->name, name, strlen(name));
	follow->n_files++;
}

static void discover(struct map_follow *follow, int folder, const struct stat *st)
{
	CLEANUP(closedirp) DIR *listing = NULL;
	const struct dirent *entry;
	uint64_t mtime_ns = timespec_ns(st->st_mtim);
	struct map_file main_file;
	char pattern[32];

	map_file_set_name(&main_file, follow->inner_pid);
	discover_file(follow, folder, main_file.name);
	if (!follow->look_for_side_files || mtime_ns == follow->folder_mtime_ns)
		return;

	/* Within the same clock tick, the folder could change again and keep this time. */
	follow->folder_mtime_ns = mtime_ns + MTIME_SLACK_NS < now_ns(CLOCK_REALTIME) ? mtime_ns : 0;
	snprintf(pattern, sizeof(pattern), "perf-%d.?*.map", follow->inner_pid);
	listing = open_listing(folder);
	while (listing && (entry = readdir(listing)))
		if (skip_prefix(entry->d_name, "perf-") && fnmatch(pattern, entry->d_name, 0) == 0)
			discover_file(follow, folder, entry->d_name);
}

static enum map_state judge(const struct target *target, const struct stat *st)
{
	if (S_ISLNK(st->st_mode))
		return MAP_SYMLINK;
	if (!S_ISREG(st->st_mode))
		return MAP_NOT_REGULAR;
	if (!is_trusted_owner(target, st))
		return MAP_WRONG_OWNER;
	return (uint64_t)st->st_size > FILE_MAX_BYTES ? MAP_TOO_LARGE : MAP_IN_USE;
}

static uint64_t hash_ends(int fd, uint64_t size)
{
	char buffer[HASHED_BYTES];
	ssize_t length = pread(fd, buffer, MIN(size, sizeof(buffer)), 0);
	uint64_t hash = hash_bytes(buffer, MAX(length, 0), 0);

	if (size <= sizeof(buffer))
		return hash;
	length = pread(fd, buffer, sizeof(buffer), size - sizeof(buffer));
	return hash_bytes(buffer, MAX(length, 0), hash);
}

static bool is_same_inode(const struct map_file *file, const struct stat *st)
{
	return file->device == st->st_dev && file->inode == st->st_ino;
}

static bool is_unchanged(const struct map_file *file, const struct stat *st)
{
	return is_same_inode(file, st) && file->size == (uint64_t)st->st_size &&
	       file->mtime_ns == timespec_ns(st->st_mtim);
}

/* Whether the file has merely grown, and was not replaced, truncated or rewritten. */
static bool is_continued(const struct map_file *file, int fd, const struct stat *st)
{
	if (is_unchanged(file, st))
		return true;
	if (!is_same_inode(file, st) || (uint64_t)st->st_size < file->size)
		return false;

	/* It was written without growing, perhaps where the hash does not look. */
	if ((uint64_t)st->st_size == file->size && file->n_hashed > 2 * HASHED_BYTES)
		return false;
	return hash_ends(fd, file->n_hashed) == file->hash;
}

static bool has_open(pid_t pid, const struct map_file *file)
{
	CLEANUP(closep) int folder = proc_open(pid, "fd", O_PATH | O_DIRECTORY);
	CLEANUP(closedirp) DIR *listing = open_listing(folder);
	const struct dirent *entry;

	while (listing && (entry = readdir(listing))) {
		char path[PATH_MAX] = "";

		if (readlinkat(folder, entry->d_name, path, sizeof(path) - 1) > 0 &&
		    streq(basename(path), file->name))
			return true;
	}
	return false;
}

static bool is_writer_done(const struct target *target, const struct map_file *file,
			   const struct stat *st)
{
	return target->pid == 0 || (timespec_ns(st->st_mtim) + QUIET_NS < now_ns(CLOCK_REALTIME) &&
				    !has_open(target->pid, file));
}

/* The hash is taken before the parse, so that a rewrite between the two is noticed next time. */
static void note_as_seen(struct map_file *file, int fd, const struct stat *st, uint64_t end)
{
	file->device = st->st_dev;
	file->inode = st->st_ino;
	file->size = st->st_size;
	file->mtime_ns = timespec_ns(st->st_mtim);
	file->n_hashed = end;
	file->hash = hash_ends(fd, end);
	file->unfinished = end < file->size;
}

static int parse_news(struct reader_call *call, struct map_file *file, int fd,
		      const struct stat *st, bool take_tail)
{
	struct map_follow *follow = call->payload;
	struct map_chunk chunk;
	uint64_t end;
	int r;

	follow->restarted = !is_continued(file, fd, st);
	chunk = map_chunk_next(follow->restarted ? (struct map_progress){} : file->progress,
			       st->st_size);
	chunk.take_tail = take_tail;
	end = chunk.end;
	note_as_seen(file, fd, st, end);

	r = reader_sandbox_kept(
		call, origin_make(follow->target.uid, st->st_dev), (int[]){ fd, -1 },
		file->is_dump ? dump_chunk_parse : map_chunk_parse, &chunk, sizeof(chunk));

	/* A jitdump's last record is read to its end, wherever the chunk's is. */
	if (file->is_dump)
		file->unfinished = chunk.progress.offset < file->size && !chunk.is_last &&
				   chunk.progress.offset >= end;
	if (r < 0 || chunk.progress.offset > (file->is_dump ? FILE_MAX_BYTES * 2 : end)) {
		file->inode = 0;
		return r < 0 ? r : -EBADMSG;
	}
	file->progress = chunk.progress;
	follow->parsed = true;
	return 0;
}

/* A jitdump's owner is not checked: the process has mapped this very file. */
static enum map_state follow_dump(struct reader_call *call, struct map_file *file)
{
	struct stat st;
	CLEANUP(closep)
	int path = mapped_file_find(&((struct map_follow *)call->payload)->dump, &st), fd = -1;

	if (path < 0)
		return file->inode ? MAP_ABSENT : MAP_UNREADABLE;
	if ((uint64_t)st.st_size > FILE_MAX_BYTES)
		return MAP_TOO_LARGE;
	if (is_unchanged(file, &st) && !file->unfinished)
		return MAP_IN_USE;
	fd = path_reopen(path);
	return fd < 0 || parse_news(call, file, fd, &st, false) < 0 ? MAP_UNREADABLE : MAP_IN_USE;
}

static enum map_state follow_file(struct reader_call *call, int folder, struct map_file *file)
{
	const struct target *target = &((struct map_follow *)call->payload)->target;
	struct stat st;
	CLEANUP(closep) int path = path_open_below(folder, file->name, false, &st), fd = -1;
	enum map_state state = path < 0 ? MAP_ABSENT : judge(target, &st);
	bool unchanged, take_tail;

	if (state != MAP_IN_USE)
		return state;

	unchanged = is_unchanged(file, &st) && !file->unfinished;
	if (unchanged && file->progress.tail != MAP_TAIL_WAITING)
		return is_leftover(file->not_before_ns, &st) ? MAP_LEFTOVER : MAP_IN_USE;
	take_tail = (unchanged || target->pid == 0 || file->inode == 0) &&
		    is_writer_done(target, file, &st);
	if (unchanged && !take_tail)
		return MAP_IN_USE;

	fd = path_reopen(path);
	if (fd < 0)
		return MAP_UNREADABLE;

	/* A runtime may append to a leftover, and then only the new lines are its own. */
	if (is_leftover(file->not_before_ns, &st)) {
		note_as_seen(file, fd, &st, st.st_size);
		file->progress = (struct map_progress){ .offset = st.st_size };
		return MAP_LEFTOVER;
	}
	return parse_news(call, file, fd, &st, take_tail) < 0 ? MAP_UNREADABLE : MAP_IN_USE;
}

int map_follow_task(struct reader_call *call)
{
	struct map_follow *follow = call->payload;
	struct stat st;
	CLEANUP(closep) int root = target_open_root(&follow->target);
	CLEANUP(closep) int folder = root < 0 ? root : path_open_below(root, "tmp", false, &st);
	bool has_folder = folder >= 0 && S_ISDIR(st.st_mode);

	if (has_folder && follow->cursor == 0)
		discover(follow, folder, &st);
	for (; follow->cursor < follow->n_files; follow->cursor++) {
		struct map_file *file = &follow->files[follow->cursor];

		if (file->is_dump)
			file->state = follow_dump(call, file);
		else if (has_folder)
			file->state = follow_file(call, folder, file);
		if (follow->parsed)
			break;
	}
	call->reply_size = map_follow_size(follow);
	return 0;
}

int map_load_task(struct reader_call *call)
{
	call->reply_size = sizeof(struct map_chunk);
	return reader_sandbox(call, (int[]){ call->request_fd, -1 }, map_chunk_parse, call->payload,
			      sizeof(struct map_chunk));
}
