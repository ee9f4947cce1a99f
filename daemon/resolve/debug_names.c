#include "resolve/debug_names.h"

#include "store/database.h"

/* A stripped file of one user's, and until when history has it with and without names. */
struct sighting {
	uint64_t hash;
	uint64_t uid;

	int64_t unnamed_until_ms;
	int64_t named_until_ms;
	uint32_t fact; /* Its FACT_STRIPPED in the scan's table. */
};

#define SIGHTING_SHAPE SHAPE(struct sighting, offsetof(struct sighting, unnamed_until_ms))

/* One pass over the dictionaries of a store. */
struct scan {
	struct work work;
	struct debug_names *names;
	struct store *store;
	struct snapshot snapshot;
	unsigned int parts;
	void (*visit)(struct scan *scan, const struct table *table,
		      const struct block_facts *facts);

	/* What it has collected. */
	struct table *table;
	struct set sightings;
	int64_t since_ms;

	/* For find_unnamed_code(): the user, and the hashes of the files that have `has_news`. */
	struct debug_user *user;
	struct set wanted;
	size_t index; /* Of the store. */
};

static void scan_free(struct scan *scan)
{
	snapshot_deinit(&scan->snapshot);
	store_unref(scan->store);
	table_free(scan->table);
	set_deinit(&scan->sightings);
	set_deinit(&scan->wanted);
	free(scan);
}

DEFINE_CLEANUP(struct scan *, scan_free)

/* A block that cannot be read is left to the queries, which report that. */
static void run_scan(struct work *work)
{
	struct scan *scan = (struct scan *)work;
	CLEANUP(database_closep) struct database *database = NULL;

	for (size_t i = 0; i < scan->snapshot.n_items; i++) {
		const struct snapshot_item *item = &scan->snapshot.items[i];
		CLEANUP(block_reader_freep) struct block_reader *reader = NULL;
		struct stored_block stored = { .disk_id = item->facts.disk_id };
		struct block_source source = { item->facts.size, item->bytes, stored_block_read,
					       &stored };

		if (__atomic_load_n(&scan->names->is_closing, __ATOMIC_RELAXED) ||
		    (!item->table && !item->bytes && !database &&
		     database_open_to_read(disk_path(scan->snapshot.disk), &database) < 0))
			continue;
		stored.database = database;
		if (item->table || block_reader_new(source, scan->parts, &reader) == 0)
			scan->visit(scan, item->table ?: block_reader_table(reader), &item->facts);
	}
}

/* Returns NULL without memory. */
static struct scan *scan_new(struct debug_names *names, struct store *store,
			     struct store_filter filter)
{
	CLEANUP(scan_freep) struct scan *scan = malloc(sizeof(*scan));
	unsigned int gaps = 0;

	if (!scan)
		return NULL;
	*scan = (struct scan){ .names = names,
			       .store = store_ref(store),
			       .parts = filter.parts,
			       .table = table_new(),
			       .since_ms = TIME_MAX_MS };
	filter.range = (struct span){ 0, TIME_MAX_MS };
	if (!scan->table || store_snapshot(store, &filter, &scan->snapshot, &gaps) < 0)
		return NULL;
	return TAKE(scan);
}

static uint32_t copy_object(struct table *to, const struct table *from, uint32_t number)
{
	struct object object = *table_object(from, number);

	object.path = texts_add(&to->texts, table_text(from, object.path));
	return table_add_object(to, &object);
}

static void note_sighting(struct scan *scan, const struct table *table, uint32_t fact,
			  const struct block_facts *facts, const bool *is_named)
{
	struct sighting *sighting;
	struct stripped_file file;
	uint32_t object = table_get_stripped_file(table, fact, &file), number = 0;

	if (object)
		number = set_add(&scan->sightings, SIGHTING_SHAPE,
				 &(struct sighting){ stripped_file_hash(&file), facts->uid });
	if (number == 0)
		return;
	sighting = (struct sighting *)scan->sightings.items + number;
	if (!is_named[object])
		sighting->unnamed_until_ms = MAX(sighting->unnamed_until_ms, facts->end_ms);
	else if (facts->stage == STAGE_NAMES)
		sighting->named_until_ms = MAX(sighting->named_until_ms, facts->end_ms);

	/* Each sighting gets an object of its own, so that its facts follow each other. */
	if (!sighting->fact) {
		struct object own = { .entry = number, .build_id = file.clues.build_id };

		own.path = texts_add(&scan->table->texts, file.path);
		sighting->fact = scan->table->facts.n;
		table_add_stripped_file(scan->table, table_add_object(scan->table, &own), &file);
	}
}

static void find_stripped_files(struct scan *scan, const struct table *table,
				const struct block_facts *facts)
{
	CLEANUP(freep) bool *is_named = calloc(table->objects.n, sizeof(*is_named));

	for (uint32_t i = 1; is_named && i < table->facts.n; i++)
		if (table_fact(table, i)->kind == FACT_NAMED)
			is_named[location_object(table_fact(table, i)->location)] = true;
	for (uint32_t i = 1; is_named && i < table->facts.n; i++)
		note_sighting(scan, table, i, facts, is_named);
}

/* The newest come first, in case they are more than the cap allows. */
static void take_stripped_files(struct work *work)
{
	CLEANUP(scan_freep) struct scan *scan = (struct scan *)work;
	struct debug_names *names = scan->names;

	names->history = HISTORY_READ;
	if (names->is_closing || table_has_failed(scan->table))
		return;
	for (uint32_t i = scan->sightings.n; i-- > 1;) {
		const struct sighting *sighting = (struct sighting *)scan->sightings.items + i;
		struct stripped_file file;

		if (sighting->unnamed_until_ms > sighting->named_until_ms &&
		    table_get_stripped_file(scan->table, sighting->fact, &file))
			debug_files_recall(&names->files, sighting->uid, &file);
	}
	debug_files_search(&names->files, true);
}

void debug_names_search(struct debug_names *names, bool is_asked)
{
	struct store *store = (*names->stores)[0];
	struct scan *scan = NULL;

	/* Without a disk or files to replay, there is no history from before. */
	if (names->history == HISTORY_UNREAD && !store->disk && !names->files.is_replay)
		names->history = HISTORY_READ;
	if (names->history == HISTORY_UNREAD && (!store->disk || disk_is_loaded(store->disk)))
		scan = scan_new(names, store, (struct store_filter){ .parts = WITH_OBJECTS });
	if (scan) {
		scan->work = (struct work){ run_scan, take_stripped_files };
		scan->visit = find_stripped_files;
		names->history = HISTORY_READING;
		workers_submit(store->settings.workers, LANE_QUERY, &scan->work);
	}
	debug_files_search(&names->files, is_asked);
}

static void find_unnamed_code(struct scan *scan, const struct table *table,
			      const struct block_facts *facts)
{
	CLEANUP(freep) uint32_t *copies = calloc(table->objects.n, sizeof(*copies));

	for (uint32_t i = 1; copies && i < table->facts.n; i++) {
		struct stripped_file file;
		uint32_t object = table_get_stripped_file(table, i, &file);

		if (!object ||
		    !set_find(&scan->wanted, WORD_SHAPE, &(uint64_t){ stripped_file_hash(&file) }))
			continue;
		copies[object] = copy_object(scan->table, table, object);
		table_add_stripped_file(scan->table, copies[object], &file);
		scan->since_ms = MIN(scan->since_ms, facts->start_ms);
	}
	for (uint32_t i = 1; copies && i < table->functions.n; i++) {
		struct function function = *table_function(table, i);
		uint32_t object = copies[location_object(function.location)];

		function.location = location_make(object, location_offset(function.location));
		if (object && function.rank <= RANK_BOUNDS)
			table_add_function(scan->table, function, NULL);
	}
}

void debug_names_add(struct drafts *drafts, const struct name_target *target,
		     const struct debug_need *need, uint64_t location, uint64_t size)
{
	uint64_t start = location_make(location_object(location), 0),
		 at = location_offset(location);
	struct function function = { .rank = need->audience == AUDIENCE_ALL ? RANK_SYMBOL
									    : RANK_PRIVATE_SYMBOL };

	if (need->verdict != DEBUG_MATCHES)
		table_add_fact(target->table, (struct fact){ start, need->verdict, FACT_REFUSED },
			       need->debug_path);
	if (!need->symbols)
		return;
	table_add_fact(target->table, (struct fact){ start, .kind = FACT_NAMED }, NULL);
	if (need->audience != AUDIENCE_ALL)
		function.scope =
			need->audience == AUDIENCE_ROOT ? SCOPE_ROOT : user_scope(target->uid);

	while (at < location_offset(location) + size) {
		struct extent extent = { at, UINT64_MAX };
		struct symbol symbol = symbol_table_find(need->symbols, at, &extent);

		at = extent.end;
		if (symbol.size == 0 || symbol_end(&symbol) > UINT32_MAX)
			continue;
		function.location = start + symbol.start;
		function.size = symbol.size;
		if (!table_has_function(target->table, &function))
			drafts_add_function(drafts, target, function,
					    name_text(need->symbols->names, symbol.name),
					    need->origin);
	}
}

static void shelve_names(struct scan *scan)
{
	const struct table *table = scan->table;
	struct name_target shelf =
		drafts_shelf(scan->names->drafts, scan->store, scan->user->uid, scan->since_ms);
	CLEANUP(freep) struct debug_need **needs = calloc(table->objects.n, sizeof(*needs));
	CLEANUP(freep) uint32_t *copies = calloc(table->objects.n, sizeof(*copies));

	if (!shelf.table || !needs || !copies)
		return;
	for (uint32_t i = 1; i < table->facts.n; i++) {
		struct stripped_file file;
		uint32_t object = table_get_stripped_file(table, i, &file);

		if (!object)
			continue;
		needs[object] = debug_user_find(scan->user, stripped_file_hash(&file));
		copies[object] = copy_object(shelf.table, table, object);
		table_add_stripped_file(shelf.table, copies[object], &file);
	}
	for (uint32_t i = 1; i < table->functions.n; i++) {
		const struct function *code = table_function(table, i);
		uint32_t object = location_object(code->location);

		if (needs[object])
			debug_names_add(
				scan->names->drafts, &shelf, needs[object],
				location_make(copies[object], location_offset(code->location)),
				code->size);
	}
}

static void name_store_at(struct debug_names *names, struct debug_user *user, size_t index);

static void take_unnamed_code(struct work *work)
{
	CLEANUP(scan_freep) struct scan *scan = (struct scan *)work;

	if (!scan->names->is_closing && scan->table->objects.n > 1)
		shelve_names(scan);
	name_store_at(scan->names, scan->user, scan->index + 1);
}

/*
 * Scans store @index for code that @user's new debug files name. The next store follows after it.
 */
static void name_store_at(struct debug_names *names, struct debug_user *user, size_t index)
{
	struct store_filter filter = { .is_one_user = true, user->uid, WITH_STACKS };
	struct scan *scan = NULL;

	if (index < *names->n_stores && !names->is_closing)
		scan = scan_new(names, (*names->stores)[index], filter);
	for (struct debug_need *need = user->needs; need; need = need->hh.next) {
		if (scan && need->has_news)
			set_add(&scan->wanted, WORD_SHAPE, &need->hash);
		need->has_news &= scan != NULL;
	}

	user->is_naming = scan;
	if (!scan)
		return;
	scan->work = (struct work){ run_scan, take_unnamed_code };
	scan->visit = find_unnamed_code;
	scan->user = user;
	scan->index = index;
	workers_submit(scan->store->settings.workers, LANE_QUERY, &scan->work);
}

static void on_found(void *names, struct debug_user *user)
{
	name_store_at(names, user, 0);
}

void debug_names_init(struct debug_names *names)
{
	names->files.found = on_found;
	names->files.context = names;
}
