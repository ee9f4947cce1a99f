#include "symbols/elf/file_task.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "process/procfs.h"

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

	return procfs_parse_mapping(line, &search->found) &&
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
	return TAKE_FD(fd);
}

int mapped_file_open(const struct file_call *call, struct stat *ret)
{
	CLEANUP(closep) int fd = -ESTALE;

	if (call->still_mapped && call->target.pid)
		fd = open_through_mapping(call, ret);
	if (fd < 0)
		fd = open_through_path(call, &call->target, ret);

	/* The target's mount namespace is gone, but it may have had the file from the host's. */
	if (fd < 0 && !call->is_foreign)
		fd = open_through_path(call, &(struct target){ .pid = 1 }, ret);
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

static int open_and_identify(const struct file_call *call, struct stat *st, struct file_key *ret)
{
	int fd;

	*st = (struct stat){};
	fd = call->kind == CODE_VDSO ? copy_vdso() : mapped_file_open(call, st);
	*ret = (struct file_key){ st->st_dev, st->st_ino, timespec_ns(st->st_ctim) };
	return fd;
}

int file_identify_task(struct reader_call *call)
{
	struct file_call *file = call->payload;
	struct stat st;
	CLEANUP(closep) int fd = open_and_identify(file, &st, &file->key);

	call->reply_size = offsetof(struct file_call, target);
	return MIN(fd, 0);
}

/*
 * The table will name this file for every user, so the debug file must be as trustworthy as the
 * file itself, and no secret.
 */
static int open_debug_file(const struct target *target, const struct build_id *id, uid_t owner)
{
	CLEANUP(closep) int root = target_open_root(target), fd = -1;
	char hex[BUILD_ID_TEXT_SIZE], path[96];
	struct stat st;

	build_id_format(id, hex);
	snprintf(path, sizeof(path), "/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2);
	fd = root < 0 ? root : path_open_below(root, path, true, &st);
	if (fd < 0 || !S_ISREG(st.st_mode) || !(st.st_mode & S_IROTH) ||
	    (st.st_uid != 0 && st.st_uid != owner))
		return -1;
	return MAX(path_reopen(fd), -1);
}

/* Once its last process has exited, a program can be overwritten, even while it is being parsed. */
static int parse_unchanged(struct reader_call *call, const int inputs[2], const struct stat *before,
			   struct elf_facts *facts)
{
	const struct file_call *file = call->payload;
	int r = reader_sandbox(call, inputs, elf_symbols_parse, facts, sizeof(*facts));
	struct stat st;

	if (file->kind == CODE_VDSO)
		return r;
	if (fstat(inputs[0], &st) < 0 || st.st_size != before->st_size ||
	    timespec_ns(st.st_mtim) != timespec_ns(before->st_mtim))
		return -ESTALE;
	return r;
}

int file_load_task(struct reader_call *call)
{
	struct file_call *file = call->payload;
	struct file_key key;
	struct stat st;
	CLEANUP(closep) int fd = open_and_identify(file, &st, &key), debug = -1;
	int r;

	if (fd < 0)
		return fd;
	if (key.device != file->key.device || key.inode != file->key.inode ||
	    (key.ctime_ns != file->key.ctime_ns && !file->still_mapped))
		return -ESTALE;

	/* A load outlasts the use of a kept child: meanwhile, another reader follows the maps. */
	sandbox_stop(call->kept);
	call->reply_size = offsetof(struct file_call, target);
	r = parse_unchanged(call, (int[]){ fd, -1 }, &st, &file->facts);
	file->facts.build_id.size = MIN(file->facts.build_id.size, BUILD_ID_MAX);
	if (r < 0 || !file->facts.stripped || file->facts.build_id.size < 2)
		return r;

	debug = open_debug_file(&file->target, &file->facts.build_id, st.st_uid);
	if (debug < 0 && !file->is_foreign)
		debug = open_debug_file(&(struct target){ .pid = 1 }, &file->facts.build_id, 0);
	if (debug < 0)
		return 0;
	return parse_unchanged(call, (int[]){ fd, debug }, &st, &(struct elf_facts){});
}
