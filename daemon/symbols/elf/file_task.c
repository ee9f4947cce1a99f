#include "symbols/elf/file_task.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "process/procfs.h"
#include "reader/permission.h"
#include "symbols/elf/debug_search.h"

/* A file of root's that has been there for so long is taken to be installed. */
#define SETTLED_NS (3600 * NS_PER_S)

struct mapping_search {
	const struct file_call *call;
	struct mapping_event found;
};

static bool is_mapped_inode(const struct file_call *call, int fd, const struct stat *st)
{
	struct statfs fs;

	if (!S_ISREG(st->st_mode) || st->st_ino != call->inode)
		return false;

	/* On these two, stat(2) gives another device than the mapping's. */
	return st->st_dev == call->device ||
	       (fstatfs(fd, &fs) == 0 &&
		(fs.f_type == BTRFS_SUPER_MAGIC || fs.f_type == OVERLAYFS_SUPER_MAGIC));
}

static int open_range(const struct file_call *call, uint64_t start, uint64_t end, struct stat *st)
{
	CLEANUP(closep) int fd = -1;
	char name[48];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, start, end);
	fd = proc_open(call->target.pid, name, O_PATH);
	if (fd < 0)
		return fd;

	/* The inode is enough here: the kernel led us to the file, so no path could be swapped. */
	return fstat(fd, st) == 0 && S_ISREG(st->st_mode) && st->st_ino == call->inode ? TAKE_FD(fd)
										       : -ESTALE;
}

static int match_mapping(char *line, void *context)
{
	struct mapping_search *search = context;

	return procfs_parse_any_mapping(line, &search->found) &&
	       search->found.inode == search->call->inode &&
	       search->found.device == search->call->device;
}

/* This reaches a file that was deleted or replaced, while the process lives. */
static int open_through_mapping(const struct file_call *call, struct stat *st)
{
	struct mapping_search search = { .call = call };
	CLEANUP(closep) int maps = -1;
	int fd = open_range(call, call->start, call->end, st);

	if (fd != -ENOENT)
		return fd;

	/* The mapping has been split or merged since. */
	maps = proc_open(call->target.pid, "maps", O_RDONLY);
	if (maps < 0 || procfs_for_each_line(maps, match_mapping, &search) <= 0)
		return -ESTALE;
	return open_range(call, search.found.start, search.found.end, st);
}

/*
 * A user can choose the path and the inode number of a mapping. So where the device or the time
 * cannot be compared, a file is taken only if the user could read it anyway.
 */
static bool may_stand_in(const struct file_call *call, int root, int fd, const struct stat *st)
{
	return (st->st_dev == call->device && call->mapped_ns != UINT64_MAX) ||
	       user_may_read(call->target.uid, root, fd);
}

static int open_through_path(const struct file_call *call, const struct target *target,
			     struct stat *st)
{
	CLEANUP(closep) int root = target_open_root(target);
	CLEANUP(closep) int fd = root < 0 ? root : path_open_below(root, call->path, true, st);

	if (fd < 0)
		return fd;
	if (call->is_foreign)
		return S_ISREG(st->st_mode) ? TAKE_FD(fd) : -ESTALE;

	/* Inode numbers are reused at once, so a file that changed since may be another. */
	if (!is_mapped_inode(call, fd, st) || timespec_ns(st->st_ctim) > call->mapped_ns)
		return -ESTALE;
	return may_stand_in(call, root, fd, st) ? TAKE_FD(fd) : -ESTALE;
}

int mapped_file_find(const struct file_call *call, struct stat *ret)
{
	int fd = -ESTALE;

	if (call->still_mapped && call->target.pid)
		fd = open_through_mapping(call, ret);
	if (fd < 0)
		fd = open_through_path(call, &call->target, ret);

	/* The target's mount namespace is gone, but it may have had the file from the host's. */
	if (fd < 0 && !call->is_foreign)
		fd = open_through_path(call, &TARGET_HOST, ret);
	return fd;
}

int mapped_file_open(const struct file_call *call, struct stat *ret)
{
	CLEANUP(closep) int fd = mapped_file_find(call, ret);

	return fd < 0 ? fd : path_reopen(fd);
}

/* Every 64-bit process has the same vDSO as this one, and its section headers come last. */
static int copy_vdso(void)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	CLEANUP(closep) int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!image || fd < 0 ||
	    write(fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)) < 0)
		return -ENOEXEC;
	return TAKE_FD(fd);
}

static struct file_key key_of(const struct stat *st)
{
	return (struct file_key){ st->st_dev, st->st_ino, timespec_ns(st->st_ctim) };
}

/*
 * Whether every change to a file passes through this kernel's inode for it, and the numbers in a
 * mapping belong to that inode alone. On btrfs, each snapshot repeats them.
 */
static bool reports_changes(int fd)
{
	static const unsigned long types[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,
					       TMPFS_MAGIC,	 OVERLAYFS_SUPER_MAGIC,
					       SQUASHFS_MAGIC,	 EROFS_SUPER_MAGIC_V1,
					       F2FS_SUPER_MAGIC, RAMFS_MAGIC };
	struct statfs fs;

	if (fstatfs(fd, &fs) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if ((unsigned long)fs.f_type == types[i])
			return true;
	return false;
}

/* Returns an inotify watch on @fd; or 0 if none can be set, or the file has changed since @st. */
static int set_watch(int inotify, int fd, const struct stat *st)
{
	struct stat after;
	char path[32];
	int watch;

	if (inotify < 0 || !reports_changes(fd))
		return 0;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	watch = inotify_add_watch(inotify, path,
				  IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_DELETE_SELF);
	if (watch <= 0)
		return 0;
	if (fstat(fd, &after) == 0 && timespec_ns(after.st_ctim) == timespec_ns(st->st_ctim))
		return watch;

	/* If the daemon has this watch already, the IN_IGNORED tells it of the change. */
	inotify_rm_watch(inotify, watch);
	return 0;
}

static bool is_fleeting(const struct file_call *call, const struct stat *st)
{
	CLEANUP(closep) int on_host = -1;
	struct stat same;

	if (st->st_uid != 0 || timespec_ns(st->st_ctim) + SETTLED_NS > now_ns(CLOCK_REALTIME))
		return true;
	on_host = open_through_path(call, &TARGET_HOST, &same);
	return on_host < 0;
}

int file_identify_task(struct reader_call *call)
{
	struct file_call *file = call->payload;
	CLEANUP(closep) int fd = -1;
	struct stat st;

	call->reply_size = offsetof(struct file_call, facts);
	if (file->kind == CODE_VDSO)
		return 0;
	fd = mapped_file_find(file, &st);
	if (fd < 0)
		return fd;
	file->key = key_of(&st);
	file->owner = st.st_uid;
	file->is_fleeting = !file->is_foreign && is_fleeting(file, &st);

	/* A JIT's memory file is written through its mappings, which inotify does not see. */
	file->watch = file->kind == CODE_FILE ? set_watch(call->request_fd, fd, &st) : 0;
	return 0;
}

/* The table will name this file for every user, so only a debug file that may do so is used. */
static int open_debug_file(struct reader_call *call, const struct stat *st)
{
	const struct file_call *file = call->payload;
	size_t path_size = strlen(file->path) + 1;
	CLEANUP(freep) struct debug_subject *subject = malloc(debug_subject_size(path_size));
	struct debug_searcher searcher = { file->is_foreign ? UID_UNKNOWN : 0 };
	struct debug_finding finding;

	if (!subject || !file->facts.is_stripped || debug_clues_are_empty(&file->facts.clues))
		return -1;
	*subject = (struct debug_subject){ file->target, st->st_uid, file->facts.clues, path_size };
	memcpy(subject->path, file->path, path_size);
	return MAX(debug_search(call, &searcher, subject, &finding), -1);
}

static int parse(struct reader_call *call, int fd, const struct stat *st)
{
	struct file_call *file = call->payload;
	uint64_t origin = origin_make(st->st_uid, st->st_dev);
	CLEANUP(closep) int debug = -1;
	struct elf_facts facts;
	int r;

	file->facts.start = file->key.embedded;
	r = reader_sandbox_kept(call, origin, (int[]){ fd, -1 }, elf_inspect, &file->facts,
				sizeof(file->facts));
	if (r < 0)
		return r;
	elf_facts_clean(&file->facts);
	debug = open_debug_file(call, st);

	facts = file->facts;
	r = reader_sandbox_kept(call, origin, (int[]){ fd, debug }, elf_write_tables, &facts,
				sizeof(facts));
	if (r < 0 && debug >= 0) {
		closep(&debug);
		r = reader_sandbox_kept(call, origin, (int[]){ fd, -1 }, elf_write_tables, &facts,
					sizeof(facts));
	}
	file->facts.is_stripped &= debug < 0;
	return MIN(r, 0);
}

int file_load_task(struct reader_call *call)
{
	struct file_call *file = call->payload;
	struct stat st = {}, after;
	CLEANUP(closep)
	int fd = file->kind == CODE_VDSO ? copy_vdso() : mapped_file_open(file, &st);
	struct file_key key = key_of(&st);
	int r;

	if (fd < 0)
		return fd;
	if (key.device != file->key.device || key.inode != file->key.inode ||
	    (key.ctime_ns != file->key.ctime_ns && !file->still_mapped))
		return -ESTALE;
	call->reply_size = offsetof(struct file_call, target);
	r = parse(call, fd, &st);

	/* Once its last process has exited, a program can be overwritten, even during the parse. */
	if (file->kind != CODE_VDSO && (fstat(fd, &after) < 0 || after.st_size != st.st_size ||
					timespec_ns(after.st_mtim) != timespec_ns(st.st_mtim)))
		return file->kind == CODE_MEMFD && r == -ENOEXEC ? r : -ESTALE;
	return r;
}
