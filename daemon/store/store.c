#include "store/store.h"

/* Bytes for each edge that the cap on edges allows: for open tables, their tallies, and a merge. */
#define OPEN_BYTES_PER_EDGE 64
#define TALLY_BYTES_PER_EDGE 48
#define MERGE_BYTES_PER_EDGE 96
#define OPEN_BYTES_MIN (1 << 20)
#define MERGE_BYTES_MIN (4 << 20)
/* Beyond this many full tables waiting to be compressed, counting waits too. */
#define SEALING_MAX 2
#define TIDY_INTERVAL_MS (10 * MS_PER_S)

struct sealing {
	struct work work;
	struct store *store;
	struct block *block;
	bool is_merged_soon;
	struct buffer output;
	int result;
};

struct store *store_new(struct store_settings settings)
{
	struct store *store = calloc(1, sizeof(*store));

	if (!store)
		return NULL;
	store->own_edge_cap.limit = settings.edge_limit;
	store->own_memory_cap.limit = settings.memory_limit;
	settings.edge_cap = settings.edge_cap ?: &store->own_edge_cap;
	settings.memory_cap = settings.memory_cap ?: &store->own_memory_cap;
	store->settings = settings;
	/*
	 * Starting from the clock keeps stores' serials apart: none opens a table each nanosecond.
	 */
	store->last_serial = now_ns(CLOCK_MONOTONIC);
	store->n_refs = 1;
	store->upkeep = (struct upkeep){
		.catalog = &store->catalog,
		.workers = settings.workers,
		.ledger = settings.ledger,
		.memory_cap = settings.memory_cap,
		.disk_cap = settings.disk_cap,
	};
	store_configure(store, 0);
	return store;
}

static void open_table_free(struct store *store, struct open_table *open)
{
	HASH_DEL(store->open, open);
	store->settings.edge_cap->used -= open->n_edges;
	store->n_open_bytes -= open->n_bytes;

	for (size_t i = 0; i < open->runs_capacity; i++)
		run_unref(open->runs[i]);
	free(open->runs);
	tallies_deinit(&open->tallies);
	table_free(open->table);
	free(open);
}

static void stop_upkeep(struct store *store)
{
	store->upkeep.is_stopped = true;
	work_cancel(&store->upkeep.work);
	while (store->n_sealing > 0 || store->upkeep.is_busy ||
	       (store->disk && disk_is_busy(store->disk)))
		workers_collect(store->settings.workers, true);
}

void store_unref(struct store *store)
{
	if (!store || --store->n_refs > 0)
		return;
	stop_upkeep(store);
	while (store->open)
		open_table_free(store, store->open);
	hit_sums_deinit(&store->sums);
	rows_deinit(&store->spare_rows);
	catalog_deinit(&store->catalog);
	disk_free(store->disk);
	predictor_free(store->predictor);
	free(store);
}

static void on_disk_changed(void *context)
{
	upkeep_run(&((struct store *)context)->upkeep);
}

int store_use_disk(struct store *store, const char *folder)
{
	int r = disk_new(folder, &store->catalog, store->settings.workers, on_disk_changed, store,
			 &store->disk);

	store->upkeep.disk = store->disk;
	store_configure(store, store->upkeep.keep_ms / MS_PER_DAY);
	return r;
}

void store_configure(struct store *store, unsigned int keep_days)
{
	struct upkeep *upkeep = &store->upkeep;

	upkeep->keep_ms = keep_days * MS_PER_DAY;
	upkeep->merge_bytes =
		MAX(store->settings.edge_cap->limit * MERGE_BYTES_PER_EDGE, MERGE_BYTES_MIN);

	/* A block being replaced is on the disk three times: old, new and in SQLite's log. */
	if (store->disk)
		upkeep->merge_bytes = MIN(upkeep->merge_bytes, store->settings.disk_cap->limit / 4);
}

static void run_sealing(struct work *work)
{
	struct sealing *sealing = (struct sealing *)work;

	if (sealing->is_merged_soon)
		sealing->result = block_write_quickly(sealing->block->table, &sealing->output);
	else
		sealing->result = block_write(sealing->block->table, &sealing->output);
}

/* After a failure the block stays a table, and the next tidying tries again. */
static void end_sealing(struct work *work)
{
	CLEANUP(freep) struct sealing *sealing = (struct sealing *)work;
	struct store *store = sealing->store;
	struct block *block = sealing->block;

	if (sealing->result == 0) {
		block->facts.size = sealing->output.size;
		block->bytes = buffer_take(&sealing->output);
	}
	buffer_deinit(&sealing->output);
	block->is_busy = false;
	block_unref(block);
	store->n_sealing--;
	upkeep_run(&store->upkeep);
}

static void start_sealing(struct store *store, struct block *block)
{
	struct sealing *sealing = malloc(sizeof(*sealing));

	if (!sealing)
		return;
	*sealing = (struct sealing){ { run_sealing, end_sealing }, store, block_ref(block) };
	sealing->is_merged_soon = store->upkeep.keep_ms && block->facts.stage == STAGE_FRESH;
	block->is_busy = true;
	store->n_sealing++;
	workers_submit(store->settings.workers, LANE_SEAL, &sealing->work);
}

static void close_tally(struct store *store, struct open_table *open, struct tally *tally)
{
	if (counts_all_samples(&tally->counts) == 0)
		return;
	tally->edges = store->spare_rows;
	open->table->failed |= hits_add_up(tally, &store->sums, open->table->edges.n) < 0;

	open->n_samples += counts_all_samples(&tally->counts);
	if (store->settings.ledger)
		ledger_add(store->settings.ledger, open->runs[tally->series], &tally->counts,
			   tally->start_ms);
	tally_close(tally, &open->tallies, open->table);
	store->spare_rows = EXCHANGE(tally->edges, (struct rows){});
}

/* Brings @open's table up to date, so that it can be read. */
static void complete(struct store *store, struct open_table *open)
{
	struct table *table = open->table;

	FOR_EACH_TALLY (&open->tallies, tally)
		close_tally(store, open, tally);
	tallies_drop_empty(&open->tallies);

	table->measured |= store->measured & MEASURED_ARM64;
	table->architecture = texts_add(&table->texts, store->architecture);
	store->n_failed_allocations += table_has_failed(table);
	table->failed = table->texts.buffer.failed = table->names.buffer.failed = false;
}

void store_close_tallies(struct store *store)
{
	for (struct open_table *open = store->open; open; open = open->hh.next)
		if (open->tallies.n_open > 0)
			complete(store, open);
	store->n_tally_bytes = 0;
}

static struct block_facts facts_of(const struct store *store, const struct open_table *open)
{
	const struct table *table = open->table;

	return (struct block_facts){
		.uid = open->uid,
		.start_ms = table->epochs[0].start_ms,
		.end_ms = table->epochs[table->n_epochs - 1].end_ms,
		.reductions = store->settings.has_contexts ? 0 : REDUCED_CONTEXTS,
		.dictionary_bytes = table_dictionary_bytes(table),
		.n_samples = open->n_samples,
	};
}

/* Without memory the table stays open. */
static void seal(struct store *store, struct open_table *open)
{
	CLEANUP(block_unrefp) struct block *block = NULL;

	complete(store, open);
	if (open->table->n_epochs > 0) {
		block = block_new(&store->catalog, facts_of(store, open));
		if (!block || catalog_add(&store->catalog, block) < 0)
			return;
		for (size_t i = 1; i < MIN(open->table->series.n, open->runs_capacity); i++)
			if (open->runs[i])
				table_series(open->table, i)->end_ms = open->runs[i]->end_ms;
		table_drop_indexes(open->table);
		block->table = TAKE(open->table);
		start_sealing(store, block);
	}
	open_table_free(store, open);
}

static void seal_all(struct store *store)
{
	struct open_table *open, *next;

	HASH_ITER (hh, store->open, open, next)
		seal(store, open);
}

static void tidy(struct store *store)
{
	store->tidied_ms = store->catalog.now_ms;
	FOR_EACH_BLOCK (&store->catalog.blocks, block)
		if (block->facts.size == 0 && !block->is_busy)
			start_sealing(store, block);
	if (store->settings.ledger)
		ledger_age(store->settings.ledger, store->catalog.now_ms);
	store_close_tallies(store);
	upkeep_run(&store->upkeep);
}

void store_advance(struct store *store, int64_t now_ms, int64_t step_ms)
{
	/* block_age_ms() assumes that the clock made no step within a block. */
	if (step_ms != 0)
		seal_all(store);
	catalog_advance(&store->catalog, now_ms, step_ms);

	if (EXCHANGE(store->sealed_ms, now_ms) / SEAL_INTERVAL_MS != now_ms / SEAL_INTERVAL_MS) {
		seal_all(store);
		if (store->disk && (store->n_sealing == 0 || disk_problem(store->disk)))
			disk_sync(store->disk, true);
	}
	if ((uint64_t)(now_ms - store->tidied_ms) >= TIDY_INTERVAL_MS)
		tidy(store);
}

void store_flush(struct store *store)
{
	bool was_stopped = store->upkeep.is_stopped;

	seal_all(store);
	stop_upkeep(store);
	if (store->disk) {
		disk_sync(store->disk, true);
		stop_upkeep(store);
	}
	store->upkeep.is_stopped = was_stopped;
}

struct open_table *store_open_table(struct store *store, uid_t uid)
{
	struct open_table *open;

	HASH_FIND(hh, store->open, &uid, sizeof(uid), open);
	if (open)
		return open;

	open = malloc(sizeof(*open));
	if (!open)
		return NULL;
	*open = (struct open_table){ uid, ++store->last_serial, table_new() };
	if (open->table)
		HASH_ADD(hh, store->open, uid, sizeof(uid), open);
	if (open->table && HASH_ADDED(open))
		return open;
	table_free(open->table);
	free(open);
	return NULL;
}

uint32_t open_table_series(struct open_table *open, struct run *run, const char *thread)
{
	struct texts *texts = &open->table->texts;
	struct series series = {
		.start_ms = run->start_ms,
		.run_ms = run->run_ms,
		.pid = run->pid,
		.uid = run->uid,
		.owner = run->owner,
		.comm = texts_add(texts, run->comm),
		.thread = texts_add(texts, thread),
		.exe = texts_add(texts, run->exe),
		.cgroup = texts_add(texts, run->cgroup),
		.unit = texts_add(texts, run->unit),
	};
	size_t n_before = open->runs_capacity;
	uint32_t number;

	if (RESERVE(open->runs, open->runs_capacity, open->table->series.n + 1) < 0)
		return 0;
	memset(open->runs + n_before, 0, (open->runs_capacity - n_before) * sizeof(run));

	number = table_add_series(open->table, &series);
	if (number && !open->runs[number])
		open->runs[number] = run_ref(run);
	return number;
}

struct tally *store_tally(struct store *store, struct open_table *open, uint32_t series,
			  int64_t time_ms)
{
	struct tally *tally = tallies_get(&open->tallies, series);

	if (tally &&
	    (time_ms < tally->start_ms || time_ms >= tally->end_ms || tally->n_hits >= HITS_MAX)) {
		close_tally(store, open, tally);
		tally->start_ms = time_ms - time_ms % MS_PER_S;
		tally->end_ms = tally->start_ms + MS_PER_S;
	}
	return tally;
}

static void seal_largest(struct store *store, struct open_table *any)
{
	struct open_table *largest = any;
	size_t n_edges;
	uid_t uid;

	for (struct open_table *open = store->open; open; open = open->hh.next)
		if (open->n_bytes > largest->n_bytes)
			largest = open;
	store->settings.edge_cap->reached++;

	while (store->n_sealing >= SEALING_MAX)
		workers_collect(store->settings.workers, true);
	uid = largest->uid;
	n_edges = largest->n_edges;
	seal(store, largest);

	/* The next table will probably fill up too, and growing in steps would rehash its edges. */
	largest = store_open_table(store, uid);
	if (largest)
		set_reserve(&largest->table->edges, EDGE_SHAPE, n_edges);
}

/* Cheaper than table_dictionary_bytes(), since this is asked after every sample. */
static size_t estimate_bytes(const struct table *table)
{
	return table->edges.n * sizeof(struct edge) + table->frames.n * 2 * sizeof(struct frame) +
	       (table->objects.n + table->series.n) * 2 * sizeof(struct object) +
	       table->functions.n * sizeof(struct function) + table->names.buffer.size +
	       table->texts.buffer.size + table->n_epoch_bytes;
}

/* A short process has no later sample to close its tally, so thousands may be open at once. */
static void limit_tallies(struct store *store, struct tally *tally)
{
	size_t limit = MAX(store->settings.edge_cap->limit * TALLY_BYTES_PER_EDGE, OPEN_BYTES_MIN);
	size_t n_bytes = sizeof(*tally) + tally->hits_capacity * sizeof(struct hit) +
			 tally->stacks.capacity * sizeof(struct row);

	store->n_tally_bytes += n_bytes - EXCHANGE(tally->n_bytes, n_bytes);
	if (store->n_tally_bytes > limit)
		store_close_tallies(store);
}

void store_end_sample(struct store *store, struct open_table *open, struct tally *tally)
{
	struct cap *cap = store->settings.edge_cap;
	size_t n_edges = open->table->edges.n - 1, n_bytes;

	limit_tallies(store, tally);
	n_bytes = estimate_bytes(open->table);
	cap->used += n_edges - EXCHANGE(open->n_edges, n_edges);
	store->n_open_bytes += n_bytes - EXCHANGE(open->n_bytes, n_bytes);
	if (cap->used > cap->limit ||
	    store->n_open_bytes > MAX(cap->limit * OPEN_BYTES_PER_EDGE, OPEN_BYTES_MIN))
		seal_largest(store, open);
}

int store_add_names(struct store *store, uid_t uid, struct span span, struct table *table)
{
	struct block_facts facts = { 0, uid, span.start_ms, span.end_ms, STAGE_NAMES };
	CLEANUP(block_unrefp) struct block *block = block_new(&store->catalog, facts);

	if (!block) {
		table_free(table);
		return -ENOMEM;
	}
	block->table = table;
	if (catalog_add(&store->catalog, block) < 0)
		return -ENOMEM;
	start_sealing(store, block);
	return 0;
}

int store_add_block(struct store *store, struct block_source source, const struct table *table)
{
	struct block_facts facts = { 0, UID_UNKNOWN, 0, TIME_MAX_MS, .size = source.size };
	CLEANUP(block_unrefp) struct block *block = NULL;

	facts.stage = table->n_epochs > 0 ? STAGE_DAY : STAGE_NAMES;
	block = block_new(&store->catalog, facts);
	if (block)
		block->bytes = copy_array(source.bytes, source.size, 1);
	return block && block->bytes ? catalog_add(&store->catalog, block) : -ENOMEM;
}

void store_add_span(struct store *store, struct span span)
{
	struct catalog *catalog = &store->catalog;

	catalog_add_span(catalog, span);
	catalog->started_ms = MIN(catalog->started_ms ?: span.start_ms, span.start_ms);
	catalog->now_ms = MAX(catalog->now_ms, span.end_ms);
}

void store_set_architecture(struct store *store, const char *architecture)
{
	snprintf(store->architecture, sizeof(store->architecture), "%s", architecture);
	if (streq(architecture, "aarch64") || streq(architecture, "arm64"))
		store->measured |= MEASURED_ARM64;
}

/* A block from a recording file may hold any user's samples. */
static bool has_user(const struct store_filter *filter, uid_t uid)
{
	return !filter->is_one_user || uid == filter->uid || uid == UID_UNKNOWN;
}

static bool is_wanted(const struct store_filter *filter, const struct block_facts *facts,
		      bool is_current)
{
	if (!has_user(filter, facts->uid) || (facts->stage == STAGE_NAMES && !filter->parts))
		return false;
	if (filter->range.end_ms == 0)
		return is_current;
	return facts->start_ms < filter->range.end_ms && facts->end_ms > filter->range.start_ms;
}

static int add_copy(struct store *store, struct open_table *open, const struct store_filter *filter,
		    struct snapshot *snapshot)
{
	CLEANUP(block_unrefp) struct block *copy = NULL;
	struct block_facts facts;

	complete(store, open);
	if (open->table->n_epochs == 0)
		return 0;
	facts = facts_of(store, open);
	if (!is_wanted(filter, &facts, true))
		return 0;

	copy = block_new(&store->catalog, facts);
	if (copy)
		copy->table = table_copy(open->table, filter->parts);
	return copy && copy->table ? snapshot_add(snapshot, copy) : -ENOMEM;
}

int store_snapshot(struct store *store, const struct store_filter *filter,
		   struct snapshot *snapshot, unsigned int *gaps)
{
	const struct catalog *catalog = &store->catalog;
	int64_t since_ms = filter->range.end_ms ? filter->range.start_ms : catalog->started_ms;

	*gaps |= store->gaps;
	for (size_t i = 0; i < catalog->n_losses; i++)
		if (has_user(filter, catalog->losses[i].uid) &&
		    catalog->losses[i].until_ms > since_ms)
			*gaps |= GAP_DELETED;

	if (store->disk && !disk_is_loaded(store->disk) && since_ms < catalog->started_ms)
		*gaps |= GAP_DAMAGED;

	snapshot->disk = store->disk;
	FOR_EACH_BLOCK (&catalog->blocks, block)
		if (is_wanted(filter, &block->facts, block->is_current) &&
		    snapshot_add(snapshot, block) < 0)
			return -ENOMEM;
	for (struct open_table *open = store->open; open; open = open->hh.next)
		if (has_user(filter, open->uid) && add_copy(store, open, filter, snapshot) < 0)
			return -ENOMEM;
	return 0;
}

uint64_t store_deleted_samples(const struct store *store, const struct store_filter *filter)
{
	uint64_t n = 0;

	for (size_t i = 0; i < store->catalog.n_losses; i++)
		if (has_user(filter, store->catalog.losses[i].uid))
			n += store->catalog.losses[i].n_samples;
	return n;
}
