#include "profile/epoch.h"

_Static_assert(N_COUNTERS <= 64, "the counters that are present are listed in one word");

static void tally_free(struct tallies *tallies, struct tally *tally)
{
	tallies->by_series[tally->series] = NULL;
	rows_deinit(&tally->stacks);
	rows_deinit(&tally->edges);
	free(tally->hits);
	free(tally);
}

void tallies_deinit(struct tallies *tallies)
{
	FOR_EACH_TALLY (tallies, tally)
		tally_free(tallies, tally);
	free(tallies->open);
	free(tallies->by_series);
	buffer_deinit(&tallies->scratch);
	*tallies = (struct tallies){};
}

struct tally *tallies_get(struct tallies *tallies, uint32_t series)
{
	size_t n_before = tallies->n_series;
	struct tally *tally;

	if (series < n_before && tallies->by_series[series])
		return tallies->by_series[series];

	if (RESERVE(tallies->open, tallies->open_capacity, tallies->n_open + 1) < 0 ||
	    RESERVE(tallies->by_series, tallies->n_series, series + 1) < 0)
		return NULL;
	memset(tallies->by_series + n_before, 0, (tallies->n_series - n_before) * sizeof(tally));

	tally = calloc(1, sizeof(*tally));
	if (!tally)
		return NULL;
	tally->series = series;
	return tallies->open[tallies->n_open++] = tallies->by_series[series] = tally;
}

static uint64_t present_counters(const struct counts *counts)
{
	uint64_t present = 0;

	for (size_t i = 0; i < N_COUNTERS; i++)
		present |= (uint64_t)(counts->of[i] != 0) << i;
	return present;
}

static bool is_empty(const struct tally *tally)
{
	return tally->stacks.n == 0 && tally->edges.n == 0 && !present_counters(&tally->counts);
}

void tallies_drop_empty(struct tallies *tallies)
{
	size_t n = 0;

	FOR_EACH_TALLY (tallies, tally)
		if (is_empty(tally))
			tally_free(tallies, tally);
		else
			tallies->open[n++] = tally;
	tallies->n_open = n;
}

static void counts_encode(const struct counts *counts, struct buffer *out)
{
	buffer_varint(out, present_counters(counts));
	for (size_t i = 0; i < N_COUNTERS; i++)
		if (counts->of[i])
			buffer_varint(out, counts->of[i]);
}

bool counts_decode(struct bytes group, struct counts *counts)
{
	for (uint64_t left = bytes_below(&group, UINT64_C(1) << N_COUNTERS); left; left &= left - 1)
		counts->of[__builtin_ctzll(left)] += bytes_varint(&group);
	return !group.overrun;
}

/* Moves what has been encoded into @scratch to the end of @part. */
static void append_group(struct table *table, struct buffer *part, uint32_t series,
			 struct buffer *scratch)
{
	size_t size_before = part->size;

	if (!EXCHANGE(scratch->failed, false) &&
	    buffer_room(part, 2 * VARINT_MAX_BYTES + scratch->size)) {
		buffer_varint(part, series);
		buffer_varint(part, scratch->size);
		buffer_append(part, scratch->bytes, scratch->size);
	} else {
		table->failed = true;
	}
	table->n_epoch_bytes += part->size - size_before;
	scratch->size = 0;
}

static void append_rows(struct table *table, struct buffer *part, uint32_t series,
			struct rows *rows, struct buffer *scratch)
{
	table->failed |= EXCHANGE(rows->failed, false);
	if (rows->n == 0)
		return;
	rows_sort(rows);
	rows_encode(rows, scratch);
	append_group(table, part, series, scratch);
	rows->n = 0;
}

static void append_tally(struct table *table, struct epoch *epoch, struct tally *tally,
			 struct buffer *scratch)
{
	if (is_empty(tally))
		return;
	counts_encode(&tally->counts, scratch);
	append_group(table, &epoch->parts[PART_TOTALS], tally->series, scratch);
	append_rows(table, &epoch->parts[PART_STACKS], tally->series, &tally->stacks, scratch);
	append_rows(table, &epoch->parts[PART_EDGES], tally->series, &tally->edges, scratch);
	tally->counts = (struct counts){};
}

static struct epoch *insert_epoch(struct table *table, size_t index, struct epoch epoch)
{
	if (RESERVE(table->epochs, table->epochs_capacity, table->n_epochs + 1) < 0) {
		table->failed = true;
		return NULL;
	}
	memmove(&table->epochs[index + 1], &table->epochs[index],
		(table->n_epochs++ - index) * sizeof(epoch));
	table->epochs[index] = epoch;
	table->n_epoch_bytes += sizeof(epoch);
	return &table->epochs[index];
}

/* Finds or inserts the epoch of that range. It is nearly always the last. */
static struct epoch *epoch_for(struct table *table, int64_t start_ms, int64_t end_ms)
{
	size_t i = table->n_epochs;

	while (i > 0 && table->epochs[i - 1].start_ms > start_ms)
		i--;
	if (i > 0 && table->epochs[i - 1].start_ms == start_ms &&
	    table->epochs[i - 1].end_ms == end_ms)
		return &table->epochs[i - 1];
	return insert_epoch(table, i, (struct epoch){ start_ms, end_ms });
}

void tally_close(struct tally *tally, struct tallies *tallies, struct table *table)
{
	struct epoch *epoch =
		is_empty(tally) ? NULL : epoch_for(table, tally->start_ms, tally->end_ms);

	if (epoch)
		append_tally(table, epoch, tally, &tallies->scratch);
}

static void close_into(struct tallies *tallies, struct table *table, struct epoch *epoch)
{
	FOR_EACH_TALLY (tallies, tally) {
		if (epoch)
			append_tally(table, epoch, tally, &tallies->scratch);
		tally_free(tallies, tally);
	}
	tallies->n_open = 0;
}

void tallies_close(struct tallies *tallies, struct table *table, int64_t start_ms, int64_t end_ms)
{
	if (tallies->n_open > 0)
		close_into(tallies, table, epoch_for(table, start_ms, end_ms));
}

bool epoch_next_group(struct bytes *part, const struct table *table, uint32_t *ret_series,
		      struct bytes *ret_group)
{
	if (part->left == 0)
		return false;
	*ret_series = bytes_below(part, table->series.n);
	*ret_group = (struct bytes){ .left = bytes_varint(part) };
	ret_group->next = bytes_take(part, ret_group->left, 1);
	return !part->overrun;
}

static void tally_epoch(struct tallies *tallies, struct table *table, const struct epoch *epoch)
{
	for (enum part part = 0; part < N_PARTS; part++) {
		struct bytes bytes = buffer_bytes(&epoch->parts[part]), group;
		uint32_t series;

		while (epoch_next_group(&bytes, table, &series, &group)) {
			struct tally *tally = tallies_get(tallies, series);
			struct row_reader reader;

			table->failed |= !tally;
			if (!tally)
				return;
			if (part == PART_TOTALS) {
				counts_decode(group, &tally->counts);
				continue;
			}
			reader = row_reader_make(group, UINT32_MAX);
			while (row_reader_next(&reader))
				if (part == PART_STACKS)
					rows_add(&tally->stacks,
						 &table_frame(table, reader.row.id)->hint,
						 reader.row);
				else
					rows_add(&tally->edges,
						 &table_edge(table, reader.row.id)->hint,
						 reader.row);
		}
	}
}

static size_t after_epoch(const struct table *table, size_t index)
{
	return index + 1 + table->epochs[index].n_inner;
}

/* Inserts at @first an epoch that sums up the top-level epochs from there to before @end. */
static void add_sum(struct table *table, size_t first, size_t end, bool thin)
{
	CLEANUP(tallies_deinit) struct tallies tallies = {};
	struct epoch sum = { table->epochs[first].start_ms, .n_inner = end - first };

	for (size_t i = first; i < end; i = after_epoch(table, i)) {
		struct epoch *inner = &table->epochs[i];

		tally_epoch(&tallies, table, inner);
		sum.end_ms = MAX(sum.end_ms, inner->end_ms);
		if (thin && inner->n_inner == 0) {
			table->n_epoch_bytes -= inner->parts[PART_EDGES].size;
			buffer_deinit(&inner->parts[PART_EDGES]);
			inner->is_thin = true;
		}
	}
	close_into(&tallies, table, insert_epoch(table, first, sum));
}

int table_add_sums(struct table *table, bool thin)
{
	static const int64_t spans_ms[] = { 5 * MS_PER_MINUTE, MS_PER_HOUR, MS_PER_DAY };

	for (size_t level = 0; level < ARRAY_SIZE(spans_ms); level++) {
		for (size_t first = 0; first < table->n_epochs; first = after_epoch(table, first)) {
			int64_t span = table->epochs[first].start_ms / spans_ms[level];
			size_t end = first;

			while (end < table->n_epochs &&
			       (table->epochs[end].end_ms - 1) / spans_ms[level] == span)
				end = after_epoch(table, end);
			if (end > after_epoch(table, first))
				add_sum(table, first, end, thin && level == 0);
		}
	}
	return table_has_failed(table) ? -ENOMEM : 0;
}
