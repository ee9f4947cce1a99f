/*
 * From counts of mispredictions to rates and time. The misses are those that hardware measured,
 * or that perfd's model of a predictor had on the executions that it scored.
 */
#pragma once

#include <math.h>

#include "profile/table.h"

/* Fewer scored executions are no evidence. */
#define MISSES_SCORED_MIN 50

/* A miss takes as long as so many predicted branches, with the instructions between them. */
#define MISS_IN_BRANCHES 16

/* Of one instruction, one function or one sample. */
struct misses {
	uint64_t n_branches;
	uint64_t n_predicted; /* Conditional and indirect ones. */
	uint64_t n_scored;
	uint64_t n_missed;
	uint64_t n_mispredicted;
};

static inline void misses_note(struct misses *misses, unsigned int kind, uint64_t n)
{
	misses->n_branches += n;
	misses->n_predicted += n * kind_is_predicted(kind);
	misses->n_scored += n * !!(kind & KIND_SCORED);
	misses->n_missed += n * !!(kind & KIND_MISSED);
	misses->n_mispredicted += n * !!(kind & KIND_MISPREDICTED);
}

static inline void misses_add(struct misses *sum, const struct misses *other)
{
	sum->n_branches += other->n_branches;
	sum->n_predicted += other->n_predicted;
	sum->n_scored += other->n_scored;
	sum->n_missed += other->n_missed;
	sum->n_mispredicted += other->n_mispredicted;
}

/* The estimated share of the predicted branches that are missed, or NAN. */
static inline double misses_estimate(const struct misses *misses)
{
	if (misses->n_scored < MISSES_SCORED_MIN)
		return NAN;
	return (double)misses->n_missed / (double)misses->n_scored;
}

/* The share of the code's time that its misses take, if nothing else stalls it. */
static inline double misses_time_share(const struct misses *misses)
{
	double n = (double)misses->n_mispredicted + (double)misses->n_missed *
							    (double)misses->n_predicted /
							    (double)MAX(misses->n_scored, 1);

	return n * MISS_IN_BRANCHES / (n * MISS_IN_BRANCHES + (double)MAX(misses->n_branches, 1));
}

static inline double edges_miss_time_share(const struct edge *edges, size_t n)
{
	struct misses misses = {};

	for (size_t i = 0; i < n; i++)
		misses_note(&misses, edges[i].kind, 1);
	return misses_time_share(&misses);
}

/* A sort key for a time in nanoseconds or in samples. It keeps 8 bits of the fraction. */
static inline uint64_t miss_time_rank(double time)
{
	return (uint64_t)MIN(time * 256, 0x1p62);
}

/* Whether COUNT_MISS_NS means anything. @measured is a set of enum measured. */
static inline bool counts_have_miss_ns(const struct counts *counts, unsigned int measured)
{
	return measured & MEASURED_CPU_NS && (measured & MEASURED_MISPREDICTIONS ||
					      counts->of[COUNT_SCORED] >= MISSES_SCORED_MIN);
}
