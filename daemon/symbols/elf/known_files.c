#include "symbols/elf/known_files.h"

#include <assert.h>
#include <sys/inotify.h>

#define WATCHED UINT64_MAX

/* What a mapping says of its file. A foreign one has hashes of its path and build id here. */
struct inode_key {
	uint64_t device;
	uint64_t inode;
};

struct known_file {
	struct inode_key inode;
	uint64_t generation;
	uint64_t path_hash;
	struct file_key key;
	uint64_t until_ns;  /* Mappings made up to then were of this file; or WATCHED. */
	uint64_t intact_ns; /* When it was last known not to have been written. */
	bool has_changed;
	int watch; /* Or 0. */
	UT_hash_handle hh;
	UT_hash_handle by_watch;
};

static uint64_t hash_path(const struct code *code)
{
	return hash_bytes(code->path, strlen(code->path), (uintptr_t)hash_path);
}

static struct inode_key inode_of(const struct code *code)
{
	if (!code->is_foreign)
		return (struct inode_key){ code->device, code->inode };
	return (struct inode_key){ hash_path(code),
				   hash_bytes(code->build_id.bytes, code->build_id.size,
					      code->search == SEARCH_CACHED) };
}

static struct known_file *find_by_watch(const struct known_files *files, int watch)
{
	struct known_file *file;

	HASH_FIND(by_watch, files->by_watch, &watch, sizeof(watch), file);
	return file;
}

/* A reader may just have been given the same watch, so this counts as a change. */
static void drop_watch(struct known_files *files, struct known_file *file)
{
	if (!file->watch)
		return;
	assert(files->by_watch);
	files->n_changes++;
	HASH_DELETE(by_watch, files->by_watch, file);
	inotify_rm_watch(known_files_inotify(files), EXCHANGE(file->watch, 0));
}

static void forget(struct known_files *files, struct known_file *file)
{
	drop_watch(files, file);
	assert(files->by_inode);
	HASH_DEL(files->by_inode, file);
	free(file);
}

/*
 * A file that was only deleted, unmounted or given another mode is still the one that was mapped up
 * to then. Its watch stays, in case it has also been written.
 */
static void take_change(struct known_files *files, struct known_file *file, uint32_t mask,
			uint64_t now)
{
	if (!EXCHANGE(file->has_changed, true))
		file->intact_ns = MAX(file->intact_ns, files->read_ns);
	file->until_ns = MIN(file->until_ns, now);
	if (mask & (IN_MODIFY | IN_CLOSE_WRITE | IN_Q_OVERFLOW))
		file->until_ns = MIN(file->until_ns, file->intact_ns);
	if (mask & ~IN_ATTRIB)
		drop_watch(files, file);
}

static void take_event(struct known_files *files, const struct inotify_event *event, uint64_t now)
{
	struct known_file *file = find_by_watch(files, event->wd), *next;

	files->n_changes += event->mask != IN_IGNORED;
	if (file)
		take_change(files, file, event->mask, now);
	if (event->mask & IN_Q_OVERFLOW)
		HASH_ITER (by_watch, files->by_watch, file, next)
			take_change(files, file, event->mask, now);
}

/* A watch on a file reports no names, so all events are of one size. */
static void read_changes(struct known_files *files)
{
	uint64_t events[512], now = now_ns(CLOCK_MONOTONIC);
	ssize_t size;

	while (files->source &&
	       (size = read(known_files_inotify(files), events, sizeof(events))) > 0)
		for (ssize_t at = 0; at < size; at += sizeof(struct inotify_event))
			take_event(files, (const void *)((char *)events + at), now);
	files->read_ns = now;
}

static int on_change(sd_event_source *source, int fd, uint32_t events, void *files)
{
	read_changes(files);
	return 0;
}

void known_files_init(struct known_files *files, sd_event *event)
{
	CLEANUP(closep) int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	*files = (struct known_files){};
	if (fd < 0 || sd_event_add_io(event, &files->source, fd, EPOLLIN, on_change, files) < 0)
		return;
	sd_event_source_set_io_fd_own(files->source, true);
	TAKE_FD(fd);
}

void known_files_deinit(struct known_files *files)
{
	HASH_CLEAR(by_watch, files->by_watch);
	HASH_DESTROY(files->by_inode, free);
	sd_event_source_disable_unref(TAKE(files->source));
}

int known_files_inotify(const struct known_files *files)
{
	return files->source ? sd_event_source_get_io_fd(files->source) : -1;
}

struct known_moment known_files_now(struct known_files *files)
{
	read_changes(files);
	return (struct known_moment){ files->read_ns, files->n_changes };
}

void known_files_add(struct known_files *files, const struct code *code,
		     const struct file_call *reply, struct known_moment asked)
{
	struct known_file *holder = find_by_watch(files, reply->watch), *file, *old;
	struct known_file known = { inode_of(code),	  code->generation, hash_path(code),
				    reply->key,		  asked.time_ns,    asked.time_ns,
				    .watch = reply->watch };

	/* Some other mapping's numbers lead to the same inode, as through an overlay. */
	HASH_FIND(hh, files->by_inode, &known.inode, sizeof(known.inode), old);
	if (holder && holder != old)
		known.watch = 0;

	/* The watch may have reported a change before this reply came. */
	if (code->is_foreign || code->kind == CODE_VDSO ||
	    (known.watch && files->n_changes == asked.n_changes))
		known.until_ns = WATCHED;
	if (holder && holder == old) {
		HASH_DELETE(by_watch, files->by_watch, old);
		old->watch = 0;
	}
	if (old)
		forget(files, old);

	file = copy_array(&known, 1, sizeof(known));
	if (file)
		HASH_ADD(hh, files->by_inode, inode, sizeof(file->inode), file);
	if (!file || !HASH_ADDED(file))
		free(TAKE(file));
	if (file && file->watch)
		HASH_ADD(by_watch, files->by_watch, watch, sizeof(file->watch), file);
	if (known.watch && (!file || !file->by_watch.tbl)) {
		inotify_rm_watch(known_files_inotify(files), known.watch);
		if (file)
			file->watch = file->until_ns = 0;
	}
}

bool known_files_find(struct known_files *files, const struct code *code, uint64_t mapped_ns,
		      struct file_key *ret)
{
	struct inode_key inode = inode_of(code);
	struct known_file *file;

	HASH_FIND(hh, files->by_inode, &inode, sizeof(inode), file);
	if (!file)
		return false;
	if (file->watch && files->read_ns < code->mapped_ns)
		read_changes(files);
	*ret = file->key;
	if (code->is_foreign || code->kind == CODE_VDSO)
		return true;

	/* A mapping that is older than the file's last change may be of what was there before. */
	if (code->mapped_ns > file->until_ns || mapped_ns < file->key.ctime_ns ||
	    (code->generation && file->generation && code->generation != file->generation))
		return false;
	return file->until_ns == WATCHED || file->path_hash == hash_path(code);
}

void known_files_tidy(struct known_files *files,
		      bool (*is_needed)(const struct file_key *key, bool has_changed,
					void *context),
		      void *context)
{
	struct known_file *file, *next;

	HASH_ITER (hh, files->by_inode, file, next)
		if (!is_needed(&file->key, file->has_changed, context))
			forget(files, file);
}
