#include "profile/merge.h"

#include "profile/bulk.h"

#define SERIES_UNSEEN UINT32_MAX

/* What is known of one of the source's series. */
struct source_series {
	bool is_taken;
	uint32_t target; /* SERIES_UNSEEN until it has counts. */
	struct series projected;
	uint64_t cpu_ns; /* These two are of the current epoch. */
	uint64_t n_samples;
};

/* The merging of one table. */
struct pass {
	struct merge *merge;
	const struct table *source;
	struct block_reader *reader; /* NULL if the source holds its epochs itself. */
	struct import import;
	struct source_series *series;

	/*
	 * If all series and epochs go into one tally, as in a query, rows are first added up here
	 * by their numbers in the source. Each is then imported once, and not once for every epoch
	 * and series.
	 */
	struct sum *sums[N_PARTS];
	struct tally *only_tally;
};

static void pass_deinit(struct pass *pass)
{
	import_deinit(&pass->import);
	free(pass->series);
	for (enum part part = 0; part < N_PARTS; part++)
		free(pass->sums[part]);
}

int merge_init(struct merge *merge, struct merge_rules rules)
{
	rules.until_ms = rules.until_ms ?: INT64_MAX;
	*merge = (struct merge){ .rules = rules, .table = table_new() };
	return merge->table ? 0 : -ENOMEM;
}

void merge_deinit(struct merge *merge)
{
	tallies_deinit(&merge->tallies);
	table_free(TAKE(merge->table));
}

bool project_to_one(struct series *series, const struct table *source, void *context)
{
	*series = (struct series){};
	return true;
}

size_t merge_bytes(const struct merge *merge)
{
	return table_dictionary_bytes(merge->table) + merge->table->n_epoch_bytes +
	       merge->tallies.n_open * sizeof(struct tally) + merge->n_rows * sizeof(struct row);
}

static int check(const struct merge *merge)
{
	const struct merge_rules *rules = &merge->rules;

	if (table_has_failed(merge->table))
		return -ENOMEM;
	if (rules->max_bytes && merge_bytes(merge) > rules->max_bytes)
		return -E2BIG;
	return rules->cancelled && __atomic_load_n(rules->cancelled, __ATOMIC_RELAXED) ? -ECANCELED
										       : 0;
}

int merge_finish(struct merge *merge)
{
	tallies_close(&merge->tallies, merge->table, merge->open_since_ms, merge->open_until_ms);
	merge->open_until_ms = merge->n_rows = 0;
	return check(merge);
}

static bool fits_one_step(const struct merge_rules *rules, int64_t start_ms, int64_t end_ms)
{
	return rules->step_ms == 0 || start_ms / rules->step_ms == (end_ms - 1) / rules->step_ms;
}

static void extend(int64_t *since_ms, int64_t *until_ms, const struct epoch *epoch)
{
	*since_ms = *until_ms ? MIN(*since_ms, epoch->start_ms) : epoch->start_ms;
	*until_ms = MAX(*until_ms, epoch->end_ms);
}

/* Makes `tallies` those of the step that @epoch belongs to. */
static void open_step(struct merge *merge, const struct epoch *epoch)
{
	int64_t since_ms = merge->open_since_ms, until_ms = merge->open_until_ms;
	bool is_same = since_ms == epoch->start_ms && until_ms == epoch->end_ms;

	extend(&since_ms, &until_ms, epoch);
	if (!is_same && !fits_one_step(&merge->rules, since_ms, until_ms))
		merge_finish(merge);
	extend(&merge->open_since_ms, &merge->open_until_ms, epoch);
	extend(&merge->since_ms, &merge->until_ms, epoch);
}

static struct tally *tally_for(struct pass *pass, uint32_t number)
{
	const struct series *original = table_series(pass->source, number);
	struct source_series *series = &pass->series[number];
	struct merge *merge = pass->merge;

	if (series->target == SERIES_UNSEEN) {
		uint64_t scope = process_scope(original->pid, original->start_ms);

		series->target = import_series(&pass->import, series->projected);
		if (!EXCHANGE(merge->has_counts, true))
			merge->only_scope = scope;
		if (merge->only_scope != scope)
			merge->only_scope = 0;
	}
	return tallies_get(&merge->tallies, series->target);
}

static int read_part(struct pass *pass, const struct epoch *epoch, enum part part,
		     struct bytes *ret)
{
	if (pass->reader)
		return block_reader_part(pass->reader, epoch, part, ret);
	*ret = buffer_bytes(&epoch->parts[part]);
	return 0;
}

/* Returns how many groups were taken, or a negative errno. */
static int add_totals(struct pass *pass, const struct epoch *epoch)
{
	struct bytes part, again, group;
	int r = read_part(pass, epoch, PART_TOTALS, &part), n = 0;
	uint32_t number;

	for (again = part; r == 0 && epoch_next_group(&again, pass->source, &number, &group);)
		pass->series[number].cpu_ns = pass->series[number].n_samples = 0;

	while (r == 0 && epoch_next_group(&part, pass->source, &number, &group)) {
		struct source_series *series = &pass->series[number];
		struct tally *tally;

		if (!series->is_taken)
			continue;
		if (n++ == 0)
			open_step(pass->merge, epoch);
		tally = tally_for(pass, number);
		if (!tally)
			return -ENOMEM;

		series->cpu_ns -= tally->counts.of[COUNT_CPU_NS];
		series->n_samples -= counts_all_samples(&tally->counts);
		if (!counts_decode(group, &tally->counts))
			return -EBADMSG;
		series->cpu_ns += tally->counts.of[COUNT_CPU_NS];
		series->n_samples += counts_all_samples(&tally->counts);
	}
	return r ?: part.overrun ? -EBADMSG : n;
}

static inline void add_row(struct pass *pass, struct tally *tally, enum part part, struct row row)
{
	struct table *target = pass->merge->table;

	if (part == PART_STACKS && (row.id = import_frame(&pass->import, row.id)))
		rows_add(&tally->stacks, &table_frame(target, row.id)->hint, row);
	if (part == PART_EDGES &&
	    (row.id = pass->import.edges[row.id] ?: import_edge(&pass->import, row.id)))
		rows_add(&tally->edges, &table_edge(target, row.id)->hint, row);
}

static uint32_t count_ids(const struct table *table, enum part part)
{
	return part == PART_STACKS ? table->frames.n : table->edges.n;
}

static size_t room_for_rows(const struct tally *tally)
{
	return tally->stacks.capacity + tally->edges.capacity;
}

static int add_group(struct pass *pass, uint32_t number, enum part part, struct bytes group)
{
	struct row_reader reader = row_reader_make(group, count_ids(pass->source, part));
	const struct source_series *series = &pass->series[number];
	struct tally *tally = tally_for(pass, number);
	struct sum *sums = pass->sums[part];
	uint64_t unit = 0;

	if (!tally)
		return -ENOMEM;
	if (part == PART_STACKS && pass->merge->rules.weighs_stacks && !reader.has_weights)
		unit = series->cpu_ns / MAX(series->n_samples, 1);
	pass->only_tally = tally;
	pass->merge->n_rows -= room_for_rows(tally);

	while (row_reader_next(&reader)) {
		struct row row = reader.row;

		row.weight += unit * row.count;
		if (sums) {
			sums[row.id].count += row.count;
			sums[row.id].weight += row.weight;
		} else {
			add_row(pass, tally, part, row);
		}
	}
	pass->merge->n_rows += room_for_rows(tally);
	return reader.bytes.overrun ? -EBADMSG : 0;
}

static int add_rows(struct pass *pass, const struct epoch *epoch, enum part part)
{
	struct bytes bytes, group;
	int r = read_part(pass, epoch, part, &bytes);
	uint32_t number;

	while (r == 0 && epoch_next_group(&bytes, pass->source, &number, &group))
		if (pass->series[number].is_taken)
			r = add_group(pass, number, part, group);
	return r ?: bytes.overrun ? -EBADMSG : 0;
}

static int add_epoch(struct pass *pass, const struct epoch *epoch)
{
	struct merge *merge = pass->merge;
	int r = add_totals(pass, epoch);

	if (r <= 0)
		return r;
	merge->table->flags |= pass->source->flags;
	if (epoch->is_thin && merge->rules.parts & WITH_EDGES)
		merge->table->flags |= TABLE_NO_EDGES;

	r = 0;
	for (enum part part = PART_STACKS; r == 0 && part < N_PARTS; part++)
		if (merge->rules.parts & 1U << part)
			r = add_rows(pass, epoch, part);
	return r ?: check(merge);
}

static bool overlaps(const struct merge_rules *rules, const struct epoch *epoch)
{
	return epoch->start_ms < rules->until_ms && epoch->end_ms > rules->since_ms;
}

/* Whether to take a sum, rather than those of its inner epochs that overlap the range. */
static bool takes_sum(const struct merge_rules *rules, const struct epoch *sum)
{
	if (rules->widens && rules->parts & WITH_EDGES && sum[1].is_thin)
		return true;
	return sum->start_ms >= rules->since_ms && sum->end_ms <= rules->until_ms &&
	       fits_one_step(rules, sum->start_ms, sum->end_ms);
}

static int add_epochs(struct pass *pass)
{
	const struct merge_rules *rules = &pass->merge->rules;
	int r = 0;

	for (size_t i = 0; r == 0 && i < pass->source->n_epochs; i++) {
		const struct epoch *epoch = &pass->source->epochs[i];

		if (overlaps(rules, epoch) && epoch->n_inner > 0 && !takes_sum(rules, epoch))
			continue;
		if (overlaps(rules, epoch))
			r = add_epoch(pass, epoch);
		i += epoch->n_inner;
	}
	return r;
}

static int add_sums(struct pass *pass, enum part part)
{
	struct tally *tally = pass->only_tally;
	struct rows *rows = part == PART_STACKS ? &tally->stacks : &tally->edges;
	size_t n_before = rows->capacity;
	int r = pass->sums[part] ? bulk_add(&pass->import, part, pass->sums[part], rows) : 0;

	pass->merge->n_rows += rows->capacity - n_before;
	return r;
}

static void add_placements(struct pass *pass)
{
	for (uint32_t i = 1; i < pass->source->placements.n; i++) {
		struct placement placement = *table_placement(pass->source, i);
		const struct source_series *series = &pass->series[placement.series];

		placement.series = series->target;
		placement.object = pass->import.objects[placement.object];
		if (placement.object && series->target != SERIES_UNSEEN &&
		    series->projected.pid != PID_FOLDED)
			table_add_placement(pass->merge->table, placement);
	}
}

static bool project(const struct merge_rules *rules, const struct table *source, uint32_t number,
		    struct series *ret)
{
	*ret = *table_series(source, number);
	return number > 0 && (!rules->project || rules->project(ret, source, rules->context));
}

/* Projects every series of the source. Returns whether all the selected ones become equal. */
static bool project_all(struct pass *pass)
{
	const struct series *first = NULL;
	bool become_one = true;

	for (uint32_t i = 0; i < pass->source->series.n; i++) {
		struct source_series *series = &pass->series[i];

		series->target = SERIES_UNSEEN;
		series->is_taken =
			project(&pass->merge->rules, pass->source, i, &series->projected);
		if (series->is_taken) {
			first = first ?: &series->projected;
			become_one &= set_keys_equal(first, &series->projected, SERIES_SHAPE);
		}
	}
	return become_one;
}

static int pass_init(struct pass *pass)
{
	const struct merge_rules *rules = &pass->merge->rules;

	pass->import = (struct import){ pass->merge->table, pass->source, rules->import };
	pass->series = calloc(pass->source->series.n, sizeof(*pass->series));
	if (!pass->series || import_init(&pass->import) < 0)
		return -ENOMEM;
	if (!project_all(pass) || rules->step_ms != 0)
		return rules->takes_all && rules->parts & WITH_EDGES
			       ? bulk_import_edges(&pass->import)
			       : 0;

	for (enum part part = PART_STACKS; part < N_PARTS; part++) {
		if (!(rules->parts & 1U << part))
			continue;
		pass->sums[part] = calloc(count_ids(pass->source, part), sizeof(struct sum));
		if (!pass->sums[part])
			return -ENOMEM;
	}
	return 0;
}

static int add_source(struct merge *merge, const struct table *source, struct block_reader *reader)
{
	CLEANUP(pass_deinit) struct pass pass = { merge, source, reader };
	struct table *target = merge->table;
	int r = pass_init(&pass) ?: add_epochs(&pass);

	if (r == 0 && pass.only_tally)
		r = add_sums(&pass, PART_STACKS) ?: add_sums(&pass, PART_EDGES);
	if (r < 0)
		return r;

	target->measured |= source->measured;
	target->architecture =
		target->architecture ?: import_text(&pass.import, source->architecture);
	if (merge->rules.parts) {
		add_placements(&pass);
		import_functions(&pass.import);
	}
	return check(merge);
}

int merge_add_table(struct merge *merge, const struct table *table)
{
	return add_source(merge, table, NULL);
}

static bool has_anything_for(const struct merge_rules *rules, const struct table *table)
{
	struct series series;

	for (uint32_t i = 1; i < table->series.n; i++)
		if (project(rules, table, i, &series))
			return true;
	return table->n_epochs == 0;
}

int merge_add_block(struct merge *merge, struct block_source block)
{
	CLEANUP(block_reader_freep) struct block_reader *reader = NULL;
	int r = block_reader_new(block, 0, &reader);

	/* The series alone are quick to read, and often show that the rest is not needed. */
	if (r < 0 || !has_anything_for(&merge->rules, block_reader_table(reader)))
		return r;
	if (merge->rules.parts) {
		block_reader_free(TAKE(reader));
		r = block_reader_new(block, merge->rules.parts, &reader);
	}
	return r ?: add_source(merge, block_reader_table(reader), reader);
}
