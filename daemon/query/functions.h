/* A profile's counts by function. A function owns its samples and the branches that leave it. */
#pragma once

#include "profile/misses.h"
#include "profile/tree.h"

struct function_row {
	uint64_t n_samples;	  /* In user mode and in the kernel. */
	uint64_t n_total_samples; /* With it anywhere on the stack, each counted once. */
	uint64_t n_branches;
	uint64_t cpu_ns;
	uint64_t total_cpu_ns;
	struct misses misses;

	/* Full counts take 300 bytes, so the caller sets this only for the rows that it shows. */
	struct counts *counts;
};

struct function_list {
	struct labels labels;
	struct function_row *rows; /* By label. */
	uint32_t *edge_labels;	   /* By row of the profile. */

	/* Branches that have no edge. They count for `unknown`, which has no name or module. */
	struct counts remainder;
	uint32_t unknown; /* A label, or 0 if there is no remainder. */
};

/* Returns 0 or -ENOMEM. */
int function_list_init(struct function_list *list, struct profile *profile);
void function_list_deinit(struct function_list *list);

/* What its mispredictions take, in the unit of stack_time(). */
static inline double function_row_miss_time(const struct function_row *row)
{
	const struct misses *misses = &row->misses;

	return misses->n_mispredicted == 0 && isnan(misses_estimate(misses))
		       ? 0
		       : (double)(row->cpu_ns ?: row->n_samples) * misses_time_share(misses);
}

/* Whether @label is a function's, and not a mark for missing frames. */
bool function_list_has(const struct function_list *list, uint32_t label);

/* Adds to the `counts` of the rows that have them. */
void function_list_count(struct function_list *list);
