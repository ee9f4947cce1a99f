#include "profile/names.h"

#include "base/search.h"

/* Ranges of one rank overlap only where a perf map has listed an address again. */
#define OVERLAPS_MAX 4

static int compare_ranges(const void *left, const void *right)
{
	const struct named_range *a = left, *b = right;

	return COMPARE(a->location, b->location) ?: COMPARE(b->size, a->size)
						 ?: COMPARE(a->function, b->function);
}

static bool holds(const struct table *table, const struct function *function, uint64_t scope)
{
	uid_t user = table_object_at(table, function->location)->user;

	return (!function->scope || function->scope == scope || function->scope == SCOPE_ROOT ||
		function->scope == user_scope(user)) &&
	       (!function->tag || !set_find(&table->revoked, WORD_SHAPE, &function->tag));
}

int names_init(struct names *names, const struct table *table, uint64_t scope)
{
	size_t n = 0;

	*names = (struct names){ table, calloc(table->functions.n, sizeof(*names->ranges)) };
	if (!names->ranges)
		return -ENOMEM;

	for (enum name_rank rank = RANK_BOUNDS; rank < N_RANKS; rank++) {
		for (uint32_t i = 1; i < table->functions.n; i++) {
			const struct function *function = table_function(table, i);

			if (function->rank == rank && holds(table, function, scope))
				names->ranges[n++] = (struct named_range){ function->location,
									   function->size, i };
		}
		qsort(names->ranges + names->starts[rank], n - names->starts[rank],
		      sizeof(*names->ranges), compare_ranges);
		names->starts[rank + 1] = n;
	}
	return 0;
}

void names_deinit(struct names *names)
{
	free(TAKE(names->ranges));
}

static bool covers(const struct named_range *range, uint64_t location)
{
	return location - range->location < range->size &&
	       location_object(location) == location_object(range->location);
}

static const struct named_range *find_in_rank(const struct names *names, enum name_rank rank,
					      uint64_t location)
{
	const struct named_range *first = names->ranges + names->starts[rank], *range;
	size_t n = names->starts[rank + 1] - names->starts[rank];

	if (n == 0)
		return NULL;
	range = LAST_AT_MOST(first, n, location, location);

	for (size_t back = 0; back <= OVERLAPS_MAX && back <= (size_t)(range - first); back++)
		if (covers(range - back, location))
			return range - back;
	return NULL;
}

/* Whether `last` covers @location, and no later range of its rank could. */
static bool last_holds(const struct names *names, uint64_t location)
{
	const struct named_range *last = names->last;

	return last && covers(last, location) &&
	       (last + 1 == names->ranges + names->starts[N_RANKS] || last[1].location > location);
}

uint32_t names_find(struct names *names, uint64_t location)
{
	if (last_holds(names, location))
		return names->last->function;

	for (int rank = N_RANKS - 1; rank >= RANK_BOUNDS; rank--) {
		const struct named_range *range = find_in_rank(names, rank, location);

		if (range && rank == N_RANKS - 1)
			names->last = range;
		if (range)
			return range->function;
	}
	return 0;
}

/* Notes @location in @lowest, at the last of the @n @ranges that starts at or below it. */
static void note_use(const struct named_range *ranges, size_t n, uint64_t location,
		     uint64_t *lowest)
{
	size_t i = LAST_AT_MOST(ranges, n, location, location) - ranges;

	lowest[i] = MIN(lowest[i], location);
}

/* Marks each function that covers a site or an end of an edge, whatever its rank and scope. */
static int mark_used(const struct table *table, bool *used)
{
	size_t n = table->functions.n;
	CLEANUP(freep) struct named_range *ranges = calloc(n, sizeof(*ranges));
	CLEANUP(freep) uint64_t *lowest = calloc(n, sizeof(*lowest));
	uint64_t next_use = UINT64_MAX;

	if (!ranges || !lowest)
		return -ENOMEM;
	for (uint32_t i = 0; i < n; i++) {
		ranges[i] = (struct named_range){ table_function(table, i)->location,
						  table_function(table, i)->size, i };
		lowest[i] = UINT64_MAX;
	}
	qsort(ranges, n, sizeof(*ranges), compare_ranges);

	for (uint32_t i = 1; i < table->sites.n; i++)
		note_use(ranges, n, *table_site(table, i), lowest);
	for (uint32_t i = 1; i < table->edges.n; i++) {
		note_use(ranges, n, table_edge(table, i)->from, lowest);
		note_use(ranges, n, table_edge(table, i)->to, lowest);
	}
	for (size_t i = n; i-- > 0;) {
		next_use = MIN(next_use, lowest[i]);
		used[ranges[i].function] = covers(&ranges[i], next_use);
	}
	return 0;
}

/* Unmarks the functions that hold only for a process of which @table has no series. */
static int unmark_strangers(const struct table *table, bool *used)
{
	CLEANUP(set_deinit) struct set scopes = {};

	for (uint32_t i = 1; i < table->series.n; i++) {
		const struct series *series = table_series(table, i);

		if (!set_add(&scopes, WORD_SHAPE,
			     &(uint64_t){ process_scope(series->pid, series->start_ms) }))
			return -ENOMEM;
	}
	for (uint32_t i = 1; i < table->functions.n; i++) {
		const uint64_t *scope = &table_function(table, i)->scope;

		if (*scope & SCOPE_PROCESS && !set_find(&scopes, WORD_SHAPE, scope))
			used[i] = false;
	}
	return 0;
}

int table_prune_functions(struct table *table)
{
	CLEANUP(freep) bool *used = calloc(table->functions.n, sizeof(*used));
	CLEANUP(set_deinit) struct set functions = {};
	CLEANUP(texts_deinit) struct texts names = {};

	if (!used || mark_used(table, used) < 0 || unmark_strangers(table, used) < 0 ||
	    set_allocate(&functions, FUNCTION_SHAPE, 1) < 0)
		return -ENOMEM;

	functions = EXCHANGE(table->functions, functions);
	names = EXCHANGE(table->names, names);
	for (uint32_t i = 1; i < functions.n; i++) {
		const struct function *function = (struct function *)functions.items + i;

		if (used[i])
			table_add_function(table, *function, texts_get(&names, function->name));
	}
	return table_has_failed(table) ? -ENOMEM : 0;
}

const struct fact *table_find_fact(const struct table *table, uint64_t location,
				   enum fact_kind kind)
{
	for (uint32_t i = table->facts.n; i-- > 1;)
		if (table_fact(table, i)->location == location &&
		    table_fact(table, i)->kind == kind)
			return table_fact(table, i);
	return NULL;
}

const char *object_module(const struct table *table, const struct object *object)
{
	const char *path = table_text(table, object->path);

	if (object_is_jit(object))
		return "[jit]";
	if (object->kind == OBJECT_UNKNOWN || !path)
		return NULL;
	return object->kind == OBJECT_FILE ? basename(path) : path;
}
