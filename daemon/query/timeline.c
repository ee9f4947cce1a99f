#include "query/timeline.h"

struct filling {
	struct timeline *timeline;
	struct query *query;
	const struct table *table;
	uint32_t *groups; /* By series. */
};

static bool keep_group(struct series *series, const struct table *source, void *context)
{
	const struct timeline *timeline = context;
	enum grouping by = timeline->max_groups > 0 ? timeline->by : N_GROUPINGS;

	*series = (struct series){
		.comm = by == BY_COMM ? series->comm : 0,
		.uid = by == BY_UID ? series->uid : 0,
		.cgroup =
			by == BY_CGROUP || by == BY_CONTAINER || by == BY_POD ? series->cgroup : 0,
		.unit = by == BY_UNIT ? series->unit : 0,
		.thread = by == BY_THREAD ? series->thread : 0,
	};
	return true;
}

/* Finds each series' group, and adds up the groups. */
static int find_groups(struct filling *filling)
{
	struct timeline *timeline = filling->timeline;
	const struct table *table = filling->table;

	for (uint32_t i = 1; i < table->series.n; i++) {
		struct run run;

		run_from_series(&run, table, table_series(table, i));
		filling->groups[i] = groups_find(&timeline->groups, timeline->by, &run);
		if (filling->groups[i] == 0)
			return -ENOMEM;
	}
	for (size_t i = 0; i < table->n_epochs; i++) {
		struct bytes part = buffer_bytes(&table->epochs[i].parts[PART_TOTALS]), totals;
		uint32_t series;

		while (epoch_next_group(&part, table, &series, &totals))
			counts_decode(
				totals,
				&groups_get(&timeline->groups, filling->groups[series])->counts);
	}
	return 0;
}

static int compare_lines(const void *left, const void *right, void *groups)
{
	const struct counts *a =
		&groups_get(groups, ((const struct timeline_line *)left)->group)->counts;
	const struct counts *b =
		&groups_get(groups, ((const struct timeline_line *)right)->group)->counts;

	return COMPARE(b->of[COUNT_CPU_NS], a->of[COUNT_CPU_NS])
		       ?: COMPARE(counts_all_samples(b), counts_all_samples(a));
}

static int choose_lines(struct timeline *timeline)
{
	size_t n_groups = MAX(timeline->groups.set.n, 1) - 1;

	timeline->lines = calloc(n_groups + 1, sizeof(*timeline->lines));
	if (!timeline->lines)
		return -ENOMEM;
	for (size_t i = 0; i < n_groups; i++)
		timeline->lines[i].group = i + 1;
	qsort_r(timeline->lines, n_groups, sizeof(*timeline->lines), compare_lines,
		&timeline->groups);

	for (; timeline->n_lines < MIN(n_groups, timeline->max_groups); timeline->n_lines++) {
		struct timeline_line *line = &timeline->lines[timeline->n_lines];

		line->n_samples = calloc(2 * timeline->n_points + 1, sizeof(uint64_t));
		if (!line->n_samples)
			return -ENOMEM;
		line->cpu_ns = line->n_samples + timeline->n_points;
	}
	return 0;
}

static struct timeline_line *find_line(const struct timeline *timeline, uint32_t group)
{
	for (size_t i = 0; i < timeline->n_lines; i++)
		if (timeline->lines[i].group == group)
			return &timeline->lines[i];
	return NULL;
}

/* Scales @counts by @part / @whole. */
static struct counts share_of(const struct counts *counts, int64_t part, int64_t whole)
{
	struct counts share = *counts;

	for (size_t i = 0; whole > 0 && part < whole && i < N_COUNTERS; i++)
		share.of[i] = (unsigned __int128)counts->of[i] * part / whole;
	return share;
}

/* How much of @epoch lies before @time_ms. */
static int64_t length_before(const struct query *query, const struct epoch *epoch, int64_t time_ms)
{
	struct span range = { epoch->start_ms, MAX(MIN(time_ms, epoch->end_ms), epoch->start_ms) };

	if (query_sampled_ms(query, (struct span){ epoch->start_ms, epoch->end_ms }) == 0)
		return range.end_ms - range.start_ms;
	return query_sampled_ms(query, range);
}

/* Shares are rounded from the epoch's start, so that they add up to exactly @counts. */
static void spread(struct filling *filling, const struct epoch *epoch, const struct counts *counts,
		   struct timeline_line *line)
{
	struct timeline *timeline = filling->timeline;
	size_t point = MAX(epoch->start_ms - timeline->start_ms, 0) / timeline->step_ms;
	struct span step = timeline_step(timeline, point);
	bool is_within = epoch->start_ms >= step.start_ms && epoch->end_ms <= step.end_ms;
	int64_t whole = is_within ? 0 : length_before(filling->query, epoch, epoch->end_ms);
	struct counts before = {};

	if (!is_within)
		before = share_of(counts, length_before(filling->query, epoch, step.start_ms),
				  whole);

	for (; point < timeline->n_points && step.start_ms < epoch->end_ms;
	     step = timeline_step(timeline, ++point)) {
		struct counts share = *counts;

		if (!is_within)
			share = share_of(counts, length_before(filling->query, epoch, step.end_ms),
					 whole);
		counts_subtract(&share, &before);
		counts_add(&before, &share);
		counts_add(&timeline->points[point], &share);
		if (line) {
			line->n_samples[point] += counts_all_samples(&share);
			line->cpu_ns[point] += share.of[COUNT_CPU_NS];
		}
	}
}

static void spread_epoch(struct filling *filling, const struct epoch *epoch)
{
	struct bytes part = buffer_bytes(&epoch->parts[PART_TOTALS]), totals;
	uint32_t series;

	while (epoch_next_group(&part, filling->table, &series, &totals)) {
		struct counts counts = {};

		counts_decode(totals, &counts);
		spread(filling, epoch, &counts,
		       find_line(filling->timeline, filling->groups[series]));
	}
}

int timeline_fill(struct timeline *timeline, struct query *query)
{
	struct merge_rules rules = { .step_ms = timeline->step_ms,
				     .project = keep_group,
				     .context = timeline };
	CLEANUP(merge_deinit) struct merge merge = {};
	CLEANUP(freep) uint32_t *groups = NULL;
	struct filling filling = { timeline, query };
	int r = query_merge(query, rules, &merge) ?: merge_finish(&merge);

	if (r < 0)
		return r;
	filling.table = merge.table;
	filling.groups = groups = calloc(merge.table->series.n, sizeof(*groups));
	timeline->points = calloc(timeline->n_points + 1, sizeof(*timeline->points));
	if (!groups || !timeline->points)
		return -ENOMEM;

	r = timeline->max_groups > 0 ? find_groups(&filling) ?: choose_lines(timeline) : 0;
	for (size_t i = 0; r == 0 && i < merge.table->n_epochs; i++)
		spread_epoch(&filling, &merge.table->epochs[i]);
	return r;
}

void timeline_deinit(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->n_lines; i++)
		free(timeline->lines[i].n_samples);
	free(timeline->lines);
	free(timeline->points);
	groups_deinit(&timeline->groups);
}
