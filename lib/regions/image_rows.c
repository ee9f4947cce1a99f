#include "image.h"

#include "ticks.h"

/* Walks a merged image. */
struct cursor {
	const char *at;
	const char *end;
	double ns_per_tick;
};

/* Returns the next record if it is of that kind, and steps over it. */
static const void *take(struct cursor *cursor, enum record_kind kind)
{
	const struct image_record *record = (const void *)cursor->at;

	if (cursor->at == cursor->end || record->kind != kind)
		return NULL;
	cursor->at += record->size;
	return record;
}

static uint64_t to_ns(const struct cursor *cursor, double ticks)
{
	double ns = ticks * cursor->ns_per_tick + 0.5;

	return ns < 0x1p63 ? (uint64_t)ns : INT64_MAX;
}

static double step_middle(unsigned int octave, unsigned int step)
{
	double width = (double)(UINT64_C(1) << octave_shift(octave));

	return (octave ? OCTAVE_STEPS + step : step) * width + (width - 1) / 2;
}

/* The duration of the pass at @rank, counting from 1 for the shortest. */
static uint64_t duration_at(struct cursor octaves, const struct totals_record *totals, double rank)
{
	const struct octave_record *octave;
	double seen = 0;

	while ((octave = take(&octaves, RECORD_OCTAVE))) {
		for (unsigned int step = 0; step < OCTAVE_STEPS; step++) {
			double ticks = step_middle(octave->head.octave, step);

			seen += (double)octave->counts[step];
			if (seen >= rank)
				return to_ns(&octaves, MIN(MAX(ticks, (double)totals->min_ticks),
							   (double)totals->max_ticks));
		}
	}
	return PERFD_UNAVAILABLE;
}

static struct perfd_totals read_totals(struct cursor *cursor)
{
	const struct totals_record *totals = take(cursor, RECORD_TOTALS);
	const struct cursor octaves = *cursor;
	const struct octave_record *octave;
	const uint64_t none = PERFD_UNAVAILABLE;
	double n_passes = 0;

	/* A live thread may have been between updating its totals and its octaves. */
	while ((octave = take(cursor, RECORD_OCTAVE)))
		for (unsigned int step = 0; step < OCTAVE_STEPS; step++)
			n_passes += (double)octave->counts[step];

	if (!totals || totals->count == 0 || totals->min_ticks > totals->max_ticks || n_passes == 0)
		return (struct perfd_totals){ 0, 0, 0, none, none, none, none, none, none };
	return (struct perfd_totals){
		.count = totals->count,
		.total_ns = to_ns(cursor, (double)totals->total_ticks),
		.self_ns = to_ns(cursor, (double)totals->self_ticks),
		.min_ns = to_ns(cursor, (double)totals->min_ticks),
		.mean_ns = to_ns(cursor, (double)totals->total_ticks / (double)totals->count),
		.p50_ns = duration_at(octaves, totals, n_passes * 50 / 100),
		.p90_ns = duration_at(octaves, totals, n_passes * 90 / 100),
		.p99_ns = duration_at(octaves, totals, n_passes * 99 / 100),
		.max_ns = to_ns(cursor, (double)totals->max_ticks),
	};
}

struct image_row *perfd_image_rows(const struct image_header *merged, size_t *ret_n_rows)
{
	struct cursor cursor = {
		.at = (const char *)(merged + 1),
		.end = (const char *)merged + merged->size,
		.ns_per_tick = 1e9 / (double)(merged->ticks_hz ?: perfd_ticks_hz()),
	};
	CLEANUP(freep) struct image_row *rows = NULL;
	const struct label_record *label;
	size_t n_rows = 0, capacity = 0;

	while (RESERVE(rows, capacity, n_rows + 1) == 0) {
		struct image_row *row = &rows[n_rows];

		label = take(&cursor, RECORD_LABEL);
		if (!label) {
			*ret_n_rows = n_rows;
			return TAKE(rows);
		}
		row->name = label->text;
		row->location = label_location(label->text);
		row->totals = read_totals(&cursor);
		row->counters = (const void *)cursor.at;
		for (row->n_counters = 0; take(&cursor, RECORD_COUNTER);)
			row->n_counters++;
		n_rows++;
	}
	return NULL;
}
