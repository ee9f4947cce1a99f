#include "query/query.h"

#include "query/shards.h"

/* A recording file of a long range has coarser steps, so as not to have more than these. */
#define FILE_STEPS_MAX 3600

static int compare_spans(const void *a, const void *b)
{
	return COMPARE(((const struct span *)a)->start_ms, ((const struct span *)b)->start_ms);
}

/* They overlap after the clock has been set back, and in files from several machines. */
static void join_spans(struct query *query)
{
	struct span *spans = query->spans;
	size_t n = 0;

	qsort(spans, query->n_spans, sizeof(*spans), compare_spans);
	for (size_t i = 0; i < query->n_spans; i++)
		if (n > 0 && spans[i].start_ms <= spans[n - 1].end_ms)
			spans[n - 1].end_ms = MAX(spans[n - 1].end_ms, spans[i].end_ms);
		else
			spans[n++] = spans[i];
	query->n_spans = n;
}

/* @range without the gaps at its ends. If it is all gap, an empty range at its start. */
static struct span trim_range(const struct query *query, struct span range)
{
	struct span trimmed = { range.start_ms, range.start_ms };
	bool is_first = true;

	for (const struct span *span = query->spans; span < query->spans + query->n_spans; span++) {
		if (span->end_ms < range.start_ms || span->start_ms >= range.end_ms)
			continue;
		if (EXCHANGE(is_first, false))
			trimmed.start_ms = MAX(span->start_ms, range.start_ms);
		trimmed.end_ms = MIN(span->end_ms, range.end_ms);
	}
	return trimmed;
}

int query_init_range(struct query *query, struct store *store, const struct selection *selection)
{
	const struct catalog *catalog = &store->catalog;
	struct span range = selection->range;

	*query = (struct query){
		.selection = *selection,
		.store = store_ref(store),
		.spans = copy_array(catalog->spans, catalog->n_spans, sizeof(*catalog->spans)),
		.n_spans = catalog->n_spans,
		.now_ms = catalog->now_ms,
		.measured = store->measured,
	};
	memcpy(query->architecture, store->architecture, sizeof(query->architecture));
	if (!query->spans)
		return -ENOMEM;
	join_spans(query);
	query->covered = trim_range(
		query, range.end_ms ? range : (struct span){ catalog->started_ms, TIME_MAX_MS });
	return 0;
}

int query_init(struct query *query, struct store *store, const struct selection *selection,
	       unsigned int parts)
{
	struct store_filter filter = { selection->range, selection->uid != UID_UNKNOWN,
				       selection->uid, parts };

	if (parts && !selection->sees_all) {
		filter.is_one_user = true;
		filter.uid = selection->viewer;
	}
	if (query_init_range(query, store, selection) < 0)
		return -ENOMEM;
	query->n_deleted_samples = store_deleted_samples(store, &filter);
	return store_snapshot(store, &filter, &query->snapshot, &query->gaps);
}

void query_deinit(struct query *query)
{
	snapshot_deinit(&query->snapshot);
	store_unref(TAKE(query->store));
	free(TAKE(query->spans));
}

bool query_is_at_hand(const struct query *query)
{
	for (size_t i = 0; i < query->snapshot.n_items; i++)
		if (!query->snapshot.items[i].table)
			return false;
	return true;
}

struct projection {
	struct query *query;
	struct merge_rules rules; /* The caller's. */
};

static bool project_selected(struct series *series, const struct table *source, void *context)
{
	struct projection *projection = context;
	const struct selection *selection = &projection->query->selection;
	const struct merge_rules *rules = &projection->rules;
	struct run run;

	if (rules->parts && !selection_may_see(selection, series->owner))
		return false;
	if (series->pid == PID_FOLDED && selection->n_pids > 0 && source->flags & TABLE_FOLDED)
		__atomic_fetch_or(&projection->query->gaps, GAP_FOLDED, __ATOMIC_RELAXED);
	run_from_series(&run, source, series);
	return selection_matches(selection, &run) &&
	       (!rules->project || rules->project(series, source, rules->context));
}

static void take_outcome(struct query *query, const struct merge *merge)
{
	const struct table *table = merge->table;

	query->n_bytes = MAX(query->n_bytes, merge_bytes(merge));

	/* The source may have changed, so the store's word stands only until there are counts. */
	if (merge->has_counts && !query->has_counts)
		query->measured = 0;
	query->measured |= table->measured;
	if (table->architecture)
		snprintf(query->architecture, sizeof(query->architecture), "%s",
			 table_text(table, table->architecture));
	if (merge->rules.parts & WITH_EDGES && table->flags & TABLE_NO_EDGES)
		query->gaps |= GAP_NO_EDGES;
	if (merge->rules.parts & WITH_EDGES && !merge->rules.import.drops_contexts &&
	    table->flags & TABLE_NO_CONTEXTS)
		query->gaps |= GAP_NO_CONTEXTS;

	/* An epoch at either end may reach past what was asked for. */
	query->has_counts |= merge->has_counts;
	if (merge->has_counts) {
		struct span had =
			trim_range(query, (struct span){ merge->since_ms, merge->until_ms });

		if (query->covered.end_ms == query->covered.start_ms)
			query->covered = had;
		if (query->selection.range.end_ms) {
			query->covered.start_ms = MIN(query->covered.start_ms, had.start_ms);
			query->covered.end_ms = MAX(query->covered.end_ms, had.end_ms);
		}
	}
}

int query_merge(struct query *query, struct merge_rules rules, struct merge *merge)
{
	bool is_one_sum = rules.parts && rules.project == project_to_one && rules.step_ms == 0;
	struct projection projection = { query, rules };
	int r;

	rules.since_ms = query->selection.range.start_ms;
	rules.until_ms = query->selection.range.end_ms;
	rules.import.hides_kernel = !query->selection.sees_all;
	rules.project = project_selected;
	rules.context = &projection;
	rules.max_bytes = query->max_bytes;
	rules.cancelled = query->cancelled;

	r = merge_init(merge, rules);
	if (r == 0 && is_one_sum)
		r = shards_merge(&query->snapshot, merge, &query->gaps);
	else if (r == 0)
		r = snapshot_merge(&query->snapshot, merge, &query->gaps);
	merge->rules.project = merge->rules.context = NULL;
	if (r == 0)
		take_outcome(query, merge);
	return r;
}

static bool note_start(struct series *series, const struct table *source, void *newest_ms)
{
	*(int64_t *)newest_ms = MAX(*(int64_t *)newest_ms, series->start_ms);
	return false;
}

int query_select_newest(struct query *query)
{
	CLEANUP(merge_deinit) struct merge merge = {};
	int64_t newest_ms = 0;
	int r = query_merge(query,
			    (struct merge_rules){ .project = note_start, .context = &newest_ms },
			    &merge);

	query->selection.start_ms = newest_ms;
	return r;
}

int query_profile(struct query *query, unsigned int parts, bool widens, struct profile *profile)
{
	CLEANUP(merge_deinit) struct merge merge = {};
	struct merge_rules rules = {
		.parts = parts,
		.widens = widens,
		.weighs_stacks = true,
		.import.drops_contexts = true,
		.project = project_to_one,
	};

	return query_merge(query, rules, &merge) ?: profile_init(profile, &merge);
}

/* Merging all series into one loses the process, so its functions lose their @scope too. */
static void settle_scopes(struct table *table, uint64_t scope)
{
	for (uint32_t i = 1; i < table->functions.n; i++)
		if (table_function(table, i)->scope == scope)
			table_function(table, i)->scope = 0;
}

int query_write_file(struct query *query, bool is_merged, struct recording_header header,
		     struct buffer *out)
{
	CLEANUP(merge_deinit) struct merge merge = {};
	CLEANUP(freep) struct span *spans = calloc(query->n_spans + 1, sizeof(*spans));
	struct merge_rules rules = {
		.step_ms = is_merged ? 0
				     : step_for(query->covered.end_ms - query->covered.start_ms,
						FILE_STEPS_MAX),
		.parts = WITH_STACKS | WITH_EDGES,
		.widens = true,
		.weighs_stacks = is_merged,
		.import.hides_kernel_address = true,
		.project = is_merged ? project_to_one : NULL,
	};
	int r = spans ? query_merge(query, rules, &merge) : -ENOMEM;

	r = r ?: merge_finish(&merge);
	if (r == 0 && is_merged)
		settle_scopes(merge.table, merge.only_scope);
	r = r ?: table_prune_functions(merge.table);
	if (r < 0)
		return r;

	header.spans = spans;
	header.gaps = query->gaps;
	for (size_t i = 0; i < query->n_spans; i++) {
		struct span span = { MAX(query->spans[i].start_ms, query->covered.start_ms),
				     MIN(query->spans[i].end_ms, query->covered.end_ms) };

		if (span.start_ms <= span.end_ms)
			spans[header.n_spans++] = span;
	}
	merge.table->measured = query->measured;
	merge.table->architecture = texts_add(&merge.table->texts, query->architecture);
	return recording_file_write(&header, merge.table, out);
}

int64_t query_sampled_ms(const struct query *query, struct span range)
{
	int64_t sampled_ms = 0;

	for (const struct span *span = query->spans; span < query->spans + query->n_spans; span++)
		sampled_ms += MAX(
			MIN(span->end_ms, range.end_ms) - MAX(span->start_ms, range.start_ms), 0);
	return sampled_ms;
}

int64_t step_for(int64_t length_ms, int64_t n_steps)
{
	static const int64_t steps_ms[] = { MS_PER_S,	       10 * MS_PER_S, MS_PER_MINUTE,
					    5 * MS_PER_MINUTE, MS_PER_HOUR,   MS_PER_DAY };

	for (size_t i = 0; i < ARRAY_SIZE(steps_ms); i++)
		if (length_ms <= steps_ms[i] * n_steps)
			return steps_ms[i];
	return howmany(length_ms, n_steps * MS_PER_DAY) * MS_PER_DAY;
}
