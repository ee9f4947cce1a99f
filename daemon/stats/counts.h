/* Branch statistics, and the counting rules that docs/api.md states. */
#pragma once

#include "record.h"
#include "util.h"

/* A kind is all that the statistics need to know of an observation. */
enum {
	KIND_TYPE_MASK = 0x1f,
	KIND_FORWARD = 1 << 5,
	KIND_CROSS_4K = 1 << 6,
	KIND_CROSS_2M = 1 << 7,
	KIND_MISPREDICTED = 1 << 8,
	KIND_SPECULATION_SHIFT = 9, /* Two bits. */

	/* These are not taken branches. */
	KIND_NOT_TAKEN = 1 << 11,
	KIND_WRONG_PATH = 1 << 12,
	KIND_SAMPLE = 1 << 13,
	KIND_KERNEL_SAMPLE = 1 << 14,
	KIND_OTHER = KIND_NOT_TAKEN | KIND_WRONG_PATH | KIND_SAMPLE | KIND_KERNEL_SAMPLE,
};

enum counter {
	COUNT_SAMPLES,
	COUNT_KERNEL_SAMPLES,
	COUNT_CPU_NS,
	COUNT_TAKEN,
	COUNT_NOT_TAKEN,
	COUNT_FORWARD,
	COUNT_CROSS_4K,
	COUNT_CROSS_2M,
	COUNT_MISPREDICTED,
	COUNT_CYCLES,
	COUNT_SPECULATION,				 /* Plus an enum speculation. */
	COUNT_TYPE = COUNT_SPECULATION + N_SPECULATIONS, /* Plus an enum branch_type. */
	N_COUNTERS = COUNT_TYPE + N_BRANCH_TYPES,
};

struct counts {
	uint64_t of[N_COUNTERS];
};

/* What the source is known to measure. The rest is null, not 0. */
struct measured {
	bool cpu_ns;
	bool not_taken;
	bool mispredictions;
	bool cycles;
	bool speculation;
	bool arm64; /* Which names the architecture's own types have. */
};

static inline unsigned int branch_kind(const struct branch *branch)
{
	unsigned int type = BRANCH_TYPE(branch->flags), kind;
	uint64_t differing = branch->from ^ branch->to;

	if (branch->flags & BRANCH_NOT_TAKEN)
		return KIND_NOT_TAKEN;
	if (BRANCH_SPECULATION(branch->flags) == SPECULATION_WRONG_PATH)
		return KIND_WRONG_PATH;

	if (type == BRANCH_EXTENDED)
		type += BRANCH_EXTENDED_TYPE(branch->flags);
	kind = BRANCH_SPECULATION(branch->flags) << KIND_SPECULATION_SHIFT |
	       (branch->flags & BRANCH_MISPREDICTED ? KIND_MISPREDICTED : 0);
	if (type == BRANCH_UNKNOWN || type >= N_BRANCH_TYPES)
		return kind;

	return kind | type | (type == BRANCH_COND && branch->to > branch->from ? KIND_FORWARD : 0) |
	       (differing >> 21	  ? KIND_CROSS_2M
		: differing >> 12 ? KIND_CROSS_4K
				  : 0);
}

/* Counts @n observations of one kind, which took @cycles together. */
static inline void counts_note(struct counts *counts, unsigned int kind, uint64_t n,
			       uint64_t cycles)
{
	uint64_t *of = counts->of;

	if (kind & KIND_OTHER) {
		of[kind & KIND_NOT_TAKEN    ? COUNT_NOT_TAKEN
		   : kind & KIND_WRONG_PATH ? COUNT_SPECULATION + SPECULATION_WRONG_PATH
		   : kind & KIND_SAMPLE	    ? COUNT_SAMPLES
					    : COUNT_KERNEL_SAMPLES] += n;
		return;
	}
	of[COUNT_TAKEN] += n;
	of[COUNT_TYPE + (kind & KIND_TYPE_MASK)] += n;
	of[COUNT_SPECULATION + (kind >> KIND_SPECULATION_SHIFT) % N_SPECULATIONS] += n;
	of[COUNT_FORWARD] += kind & KIND_FORWARD ? n : 0;
	of[COUNT_CROSS_4K] += kind & KIND_CROSS_4K ? n : 0;
	of[COUNT_CROSS_2M] += kind & KIND_CROSS_2M ? n : 0;
	of[COUNT_MISPREDICTED] += kind & KIND_MISPREDICTED ? n : 0;
	of[COUNT_CYCLES] += cycles;
}

static inline void counts_add(struct counts *restrict sum, const struct counts *restrict other)
{
	for (size_t i = 0; i < N_COUNTERS; i++)
		sum->of[i] += other->of[i];
}

static inline void counts_subtract(struct counts *restrict sum, const struct counts *restrict other)
{
	for (size_t i = 0; i < N_COUNTERS; i++)
		sum->of[i] -= other->of[i];
}

static inline uint64_t counts_all_samples(const struct counts *counts)
{
	return counts->of[COUNT_SAMPLES] + counts->of[COUNT_KERNEL_SAMPLES];
}

static inline uint64_t counts_backward(const struct counts *counts)
{
	return counts->of[COUNT_TYPE + BRANCH_COND] - counts->of[COUNT_FORWARD];
}

/* NULL for BRANCH_UNKNOWN. */
const char *branch_type_name(unsigned int type, const struct measured *measured);
const char *speculation_name(enum speculation speculation);
