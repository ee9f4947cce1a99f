#include "store/disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/log.h"
#include "store/database.h"

/* A transaction writes about this much, so that the write-ahead log stays small after an outage. */
#define CHANGE_BYTES (4 << 20)

struct disk {
	struct work work;
	struct catalog *catalog;
	struct workers *workers;
	void (*changed)(void *context);
	void *context;
	char *folder;
	char *path;

	bool is_busy;
	bool is_loaded;
	bool has_given_up;
	bool is_due; /* A sync was asked for while it was busy. */
	int error;   /* Of the last piece of work. */
	char problem[PATH_MAX + 256];

	/* While it is busy, these are the worker's. */
	int lock_fd;
	struct database *database;
	struct database_change change;
	int result;

	struct block_list writing;
	struct block_list unlisting;
};

static const char *describe(int error)
{
	switch (error) {
	case -EPROTONOSUPPORT:
		return "a later release of perfd wrote it, so it is left as it is. "
		       "Run that release, or move the file away and restart";
	case -EBADMSG:
		return "it is damaged, so it is left as it is. Move the file away and restart";
	case -EWOULDBLOCK:
		return "another perfd is using it. Give each its own --state-dir";
	default:
		return strerror(-error);
	}
}

static void set_error(struct disk *disk, int error)
{
	if (disk->has_given_up || EXCHANGE(disk->error, error) == error)
		return;
	if (error == 0) {
		log_info("writing history to %s again", disk->path);
		return;
	}
	disk->has_given_up = error == -EPROTONOSUPPORT || error == -EBADMSG;
	snprintf(disk->problem, sizeof(disk->problem), "cannot write history to %s: %s", disk->path,
		 describe(error));
	log_error("%s; meanwhile history is kept in memory", disk->problem);
}

void disk_give_up(struct disk *disk, int error)
{
	set_error(disk, error);
}

static int lock_folder(struct disk *disk)
{
	if (mkdir(disk->folder, 0700) < 0 && errno != EEXIST)
		return -errno;
	closep(&disk->lock_fd);
	disk->lock_fd = open(disk->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return disk->lock_fd < 0 || flock(disk->lock_fd, LOCK_EX | LOCK_NB) < 0 ? -errno : 0;
}

static void run_load(struct work *work)
{
	struct disk *disk = (struct disk *)work;
	CLEANUP(database_closep) struct database *database = NULL;
	int r = lock_folder(disk);

	if (r == 0) {
		r = database_open_to_read(disk->path, &database)
			    ?: database_read_index(database, &disk->change.index);
		r = r == -ENOENT ? 0 : r;
	}
	disk->result = r;
}

static void change_deinit(struct database_change *change)
{
	database_index_deinit(&change->index);
	free(change->bytes);
	free(change->unlisted);
	free(change->unused);
	*change = (struct database_change){};
}

static void take_index(struct catalog *catalog, const struct database_index *index)
{
	for (size_t i = 0; i < index->n_blocks; i++) {
		CLEANUP(block_unrefp) struct block *block = block_new(catalog, index->blocks[i]);

		if (block && catalog_add(catalog, block) == 0)
			block->is_current = false;
	}
	for (size_t i = 0; i < index->n_spans; i++)
		catalog_add_span(catalog, index->spans[i]);
	for (size_t i = 0; i < index->n_losses; i++)
		catalog_add_loss(catalog, index->losses[i].uid, index->losses[i].until_ms, 0);
}

static void end_work(struct disk *disk)
{
	change_deinit(&disk->change);
	disk->is_busy = false;
	set_error(disk, disk->result);
	disk->changed(disk->context);
	if (disk->result == 0)
		disk_sync(disk, disk->is_due);
}

static void end_load(struct work *work)
{
	struct disk *disk = (struct disk *)work;

	disk->is_loaded = disk->result == 0;
	disk->is_due = true;
	if (disk->is_loaded)
		take_index(disk->catalog, &disk->change.index);
	end_work(disk);
}

static void run_change(struct work *work)
{
	struct disk *disk = (struct disk *)work;

	disk->result = disk->database ? 0 : database_open_to_write(disk->path, &disk->database);
	disk->result = disk->result ?: database_apply(disk->database, &disk->change);
}

static void drop_front(void *items, size_t *n, size_t n_dropped, size_t item_size)
{
	*n -= n_dropped;
	if (n_dropped > 0)
		memmove(items, (char *)items + n_dropped * item_size, *n * item_size);
}

/* Records a written change. Meanwhile `deleted` and `unused_ids` have grown only at their ends. */
static void take_change(struct disk *disk)
{
	struct catalog *catalog = disk->catalog;
	size_t n_deleted = 0;

	drop_front(catalog->unused_ids, &catalog->n_unused_ids, disk->change.n_unused,
		   sizeof(*catalog->unused_ids));
	FOR_EACH_BLOCK (&disk->unlisting, block)
		block->is_unlisted = true;
	while (n_deleted < catalog->deleted.n && catalog->deleted.items[n_deleted]->is_unlisted)
		block_unref(catalog->deleted.items[n_deleted++]);
	drop_front(catalog->deleted.items, &catalog->deleted.n, n_deleted, sizeof(struct block *));

	for (size_t i = 0; i < disk->writing.n; i++) {
		disk->writing.items[i]->facts.disk_id = disk->change.index.blocks[i].disk_id;
		block_list_deinit(&disk->writing.items[i]->replaced);
	}
}

static void release_blocks(struct disk *disk)
{
	FOR_EACH_BLOCK (&disk->writing, block)
		block->is_busy = false;
	block_list_deinit(&disk->writing);
	block_list_deinit(&disk->unlisting);
}

static void end_change(struct work *work)
{
	struct disk *disk = (struct disk *)work;

	if (disk->result == 0)
		take_change(disk);
	release_blocks(disk);
	end_work(disk);
}

static int add_all(struct block_list *list, const struct block_list *more)
{
	FOR_EACH_BLOCK (more, block)
		if (block_list_add(list, block) < 0)
			return -ENOMEM;
	return 0;
}

static int choose_blocks(struct disk *disk)
{
	uint64_t n_bytes = 0;

	FOR_EACH_BLOCK (&disk->catalog->blocks, block) {
		if (block->facts.disk_id || !block->bytes || block->is_busy ||
		    n_bytes > CHANGE_BYTES)
			continue;
		if (block_list_add(&disk->writing, block) < 0 ||
		    add_all(&disk->unlisting, &block->replaced) < 0)
			return -ENOMEM;
		block->is_busy = true;
		n_bytes += block->facts.size;
	}
	return add_all(&disk->unlisting, &disk->catalog->deleted);
}

static int describe_change(struct disk *disk)
{
	const struct catalog *catalog = disk->catalog;
	struct database_change *change = &disk->change;
	struct database_index *index = &change->index;

	index->blocks = calloc(disk->writing.n + 1, sizeof(*index->blocks));
	index->spans = copy_array(catalog->spans, catalog->n_spans, sizeof(*index->spans));
	index->losses = copy_array(catalog->losses, catalog->n_losses, sizeof(*index->losses));
	change->bytes = calloc(disk->writing.n + 1, sizeof(*change->bytes));
	change->unlisted = calloc(disk->unlisting.n + 1, sizeof(*change->unlisted));
	change->unused = copy_array(catalog->unused_ids, catalog->n_unused_ids, sizeof(int64_t));
	if (!index->blocks || !index->spans || !index->losses || !change->bytes ||
	    !change->unlisted || !change->unused)
		return -ENOMEM;

	index->n_spans = catalog->n_spans;
	index->n_losses = catalog->n_losses;
	change->n_unused = catalog->n_unused_ids;
	FOR_EACH_BLOCK (&disk->writing, block) {
		change->bytes[index->n_blocks] = block->bytes;
		index->blocks[index->n_blocks++] = block->facts;
	}
	FOR_EACH_BLOCK (&disk->unlisting, block)
		change->unlisted[change->n_unlisted++] = block->facts.disk_id;
	return 0;
}

static void start(struct disk *disk, struct work work)
{
	disk->work = work;
	disk->is_busy = true;
	disk->is_due = false;
	workers_submit(disk->workers, LANE_DISK, &disk->work);
}

void disk_sync(struct disk *disk, bool always)
{
	disk->is_due |= always;
	if (disk->is_busy || disk->has_given_up || (disk->error && !always))
		return;
	if (!disk->is_loaded) {
		start(disk, (struct work){ run_load, end_load });
		return;
	}

	if (choose_blocks(disk) == 0 &&
	    (always || disk->writing.n + disk->unlisting.n + disk->catalog->n_unused_ids > 0) &&
	    describe_change(disk) == 0) {
		start(disk, (struct work){ run_change, end_change });
		return;
	}
	release_blocks(disk);
	change_deinit(&disk->change);
}

DEFINE_CLEANUP(struct disk *, disk_free)

int disk_new(const char *folder, struct catalog *catalog, struct workers *workers,
	     void (*changed)(void *context), void *context, struct disk **ret)
{
	CLEANUP(disk_freep) struct disk *disk = malloc(sizeof(*disk));

	if (!disk)
		return -ENOMEM;
	*disk = (struct disk){
		.catalog = catalog,
		.workers = workers,
		.changed = changed,
		.context = context,
		.folder = strdup(folder),
		.lock_fd = -1,
	};
	/* SQLite would take a relative path that starts with "file:" for a URI. */
	if (asprintf(&disk->path, "%s%s/" DATABASE_NAME, *folder == '/' ? "" : "./", folder) < 0)
		disk->path = NULL;
	if (!disk->folder || !disk->path)
		return -ENOMEM;

	disk_sync(disk, true);
	*ret = TAKE(disk);
	return 0;
}

void disk_free(struct disk *disk)
{
	if (!disk)
		return;
	database_close(disk->database);
	closep(&disk->lock_fd);
	free(disk->folder);
	free(disk->path);
	free(disk);
}

bool disk_is_busy(const struct disk *disk)
{
	return disk->is_busy;
}

bool disk_is_loaded(const struct disk *disk)
{
	return disk->is_loaded;
}

bool disk_is_writable(const struct disk *disk)
{
	return disk->is_loaded && !disk->error;
}

const char *disk_path(const struct disk *disk)
{
	return disk->path;
}

const char *disk_problem(const struct disk *disk)
{
	return disk->error ? disk->problem : NULL;
}
