/*
 * Branch statistics, and the counting rules that docs/api.md states. The numbers of the kinds and
 * of the counters are stored in history and in recording files, so they never change.
 */
#pragma once

#include "record.h"
#include "util.h"

/* A kind is all that the statistics need to know of one observed branch. */
enum {
	KIND_TYPE_MASK = 0x1f,
	KIND_FORWARD = 1 << 5,
	KIND_CROSS_4K = 1 << 6,
	KIND_CROSS_2M = 1 << 7,
	KIND_MISPREDICTED = 1 << 8,
	KIND_SPECULATION_SHIFT = 9, /* Two bits. */
	KIND_NOT_TAKEN = 1 << 11,
	KIND_SCORED = 1 << 12, /* perfd's model of a branch predictor tried to predict it, */
	KIND_MISSED = 1 << 13, /* and failed. */
	KIND_BITS = 14,

	KIND_WRONG_PATH = SPECULATION_WRONG_PATH << KIND_SPECULATION_SHIFT,
};

enum counter {
	COUNT_SAMPLES,
	COUNT_KERNEL_SAMPLES,
	COUNT_CPU_NS,
	COUNT_RUNS, /* Runs that had their first sample. */
	COUNT_TAKEN,
	COUNT_NOT_TAKEN,
	COUNT_FORWARD,
	COUNT_CROSS_4K,
	COUNT_CROSS_2M,
	COUNT_MISPREDICTED,
	COUNT_CYCLES,
	COUNT_SCORED,
	COUNT_MISS_NS,	   /* The part of COUNT_CPU_NS that misses took (misses.h). */
	COUNT_SPECULATION, /* Plus an enum speculation. */
	COUNT_TYPE = COUNT_SPECULATION + N_SPECULATIONS, /* Plus an enum branch_type. */
	N_COUNTERS = COUNT_TYPE + N_BRANCH_TYPES,
};

struct counts {
	uint64_t of[N_COUNTERS];
};

/* What the source is known to measure. The rest is null, not 0. */
enum measured {
	MEASURED_CPU_NS = 1 << 0,
	MEASURED_NOT_TAKEN = 1 << 1,
	MEASURED_MISPREDICTIONS = 1 << 2,
	MEASURED_CYCLES = 1 << 3,
	MEASURED_SPECULATION = 1 << 4,
	MEASURED_ARM64 = 1 << 5, /* Name the branch types ARCH_1 to ARCH_5 as arm64 does. */
};

_Static_assert(KIND_CROSS_2M == 2 * KIND_CROSS_4K, "branch_kind() adds the two up");

static inline unsigned int branch_kind(const struct branch *branch)
{
	unsigned int type = BRANCH_TYPE(branch->flags), kind;
	uint64_t pages = (branch->from ^ branch->to) >> 12;
	unsigned int crosses_2m = pages >> 9 != 0;

	if (branch->flags & BRANCH_NOT_TAKEN)
		return KIND_NOT_TAKEN;
	if (BRANCH_SPECULATION(branch->flags) == SPECULATION_WRONG_PATH)
		return KIND_WRONG_PATH;

	if (type == BRANCH_EXTENDED)
		type += BRANCH_EXTENDED_TYPE(branch->flags);
	kind = BRANCH_SPECULATION(branch->flags) << KIND_SPECULATION_SHIFT |
	       (branch->flags & BRANCH_MISPREDICTED) * KIND_MISPREDICTED;
	if (type == BRANCH_UNKNOWN || type >= N_BRANCH_TYPES)
		return kind;

	/*
	 * Branch-free on purpose: the sampled program's outcomes would make perfd mispredict too.
	 */
	return kind | type | ((type == BRANCH_COND) & (branch->to > branch->from)) * KIND_FORWARD |
	       ((pages != 0) + crosses_2m) * KIND_CROSS_4K;
}

static inline enum branch_type kind_type(unsigned int kind)
{
	return kind & KIND_TYPE_MASK;
}

static inline enum speculation kind_speculation(unsigned int kind)
{
	return (kind >> KIND_SPECULATION_SHIFT) % N_SPECULATIONS;
}

/* False for a branch that fell through, and for one on a wrong path, which never ran. */
static inline bool kind_is_taken(unsigned int kind)
{
	return !(kind & KIND_NOT_TAKEN) && kind_speculation(kind) != SPECULATION_WRONG_PATH;
}

/* Whether a CPU has to guess where it goes. A branch of no known type may be conditional. */
static inline bool kind_is_predicted(unsigned int kind)
{
	const unsigned int types =
		1U << BRANCH_UNKNOWN | 1U << BRANCH_COND | 1U << BRANCH_IND | 1U << BRANCH_IND_CALL;

	return types >> kind_type(kind) & 1;
}

/* Counts @n branches of one kind, which took @cycles together. */
static inline void counts_note(struct counts *counts, unsigned int kind, uint64_t n,
			       uint64_t cycles)
{
	uint64_t *of = counts->of;

	of[COUNT_SCORED] += kind & KIND_SCORED ? n : 0;
	if (kind & KIND_NOT_TAKEN) {
		of[COUNT_NOT_TAKEN] += n;
		return;
	}
	if (kind_speculation(kind) != SPECULATION_UNKNOWN)
		of[COUNT_SPECULATION + kind_speculation(kind)] += n;
	if (!kind_is_taken(kind))
		return;

	of[COUNT_TAKEN] += n;
	of[COUNT_TYPE + kind_type(kind)] += n;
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

/* NULL for BRANCH_UNKNOWN. @measured is a set of enum measured. */
const char *branch_type_name(unsigned int type, unsigned int measured);

const char *speculation_name(enum speculation speculation);
