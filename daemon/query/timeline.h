/*
 * A selection's totals over time, in equal steps. Where history is coarser than that, each of its
 * epochs is spread evenly over the sampled time that it covers.
 */
#pragma once

#include "query/roster.h"

struct timeline {
	/* The caller sets these. `start_ms` is a multiple of the step. */
	int64_t start_ms;
	int64_t step_ms;
	size_t n_points;
	size_t max_groups; /* How many of the busiest get a line of their own. */
	enum grouping by;

	struct counts *points;
	struct groups groups;
	struct timeline_line {
		uint32_t group;
		uint64_t *n_samples; /* User and kernel. Both arrays are by point. */
		uint64_t *cpu_ns;
	} * lines;
	size_t n_lines;
};

int timeline_fill(struct timeline *timeline, struct query *query);
void timeline_deinit(struct timeline *timeline);

static inline struct span timeline_step(const struct timeline *timeline, size_t point)
{
	int64_t start_ms = timeline->start_ms + (int64_t)point * timeline->step_ms;

	return (struct span){ start_ms, start_ms + timeline->step_ms };
}
