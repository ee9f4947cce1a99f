/*
 * Estimates which branches the CPU mispredicts, from their outcomes alone.
 *
 * The problem. A CPU learns from every execution, and perfd sees one in a hundred thousand. A
 * simulated predictor that is fed samples stays cold, and calls every long pattern random.
 *
 * The data. A branch that always goes one way has only a habit. One that varies also has a site,
 * and a guess for each context: the branches just before it, at five lengths called levels. Each
 * outcome is tried on the guesses before they learn from it.
 *
 * A context that is new to perfd need not be new to the CPU. So, as in the birthday problem, how
 * soon contexts return, which is to come a second time, tells how many there are. If a CPU can hold
 * that many, a new context is taken to be predicted as well as those that did return.
 *
 * The invariants.
 *  - Its memory is fixed. Where entries collide, a branch goes unscored for a while.
 *  - It is only a cache: the verdicts go into the edges' kinds, and are stored with them.
 *  - Runs of one program by one user share what was learnt. Nothing else does.
 *
 * Samples also pile up just after a miss. That was rejected as the signal because they pile up
 * after cache misses too, and where they land differs between CPUs.
 */
#pragma once

#include "profile/table.h"

struct predictor;

/* Returns NULL without memory. */
struct predictor *predictor_new(void);
void predictor_free(struct predictor *predictor);
DEFINE_CLEANUP(struct predictor *, predictor_free)

/* One sample's branches, oldest first. */
struct trace {
	const struct table *table;
	uint32_t series;
	struct edge *edges;
	size_t n_edges;
	bool has_not_taken;
};

/*
 * Learns from @trace, and adds KIND_SCORED and KIND_MISSED to its edges. Returns the share of its
 * time that the misses took.
 */
double predictor_judge(struct predictor *predictor, const struct trace *trace);
