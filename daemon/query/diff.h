/* What changed between two profiles: in functions, calls, the branch mix and the call tree. */
#pragma once

#include "query/matching.h"

struct diff_counts {
	uint64_t n_samples[N_SIDES];
	uint64_t n_total_samples[N_SIDES];
};

struct diff_call {
	uint32_t caller; /* Numbers in the matching's `functions`. */
	uint32_t callee;

	uint64_t n_samples[N_SIDES]; /* With this call anywhere on the stack, each counted once. */
};

/* A share of the taken branches, or a rate such as that of mispredictions. */
struct diff_mix {
	const char *name;
	struct shares shares;
};

enum verdict {
	VERDICT_CHANGED,
	VERDICT_UNCHANGED,
	VERDICT_TOO_FEW_SAMPLES,
};

struct diff {
	uint64_t n_samples[N_SIDES];
	struct labels labels[N_SIDES]; /* They hold some of the names of the matching. */
	struct matching matching;
	struct diff_counts *functions; /* By the matching's numbers. */
	struct set calls;
	struct diff_mix mix[N_BRANCH_TYPES + 4];
	size_t n_mix;

	/* Both sides' stacks. Here `n_total_samples` is only a rank: the sum of a node's shares. */
	struct tree tree;
	struct diff_counts *nodes;

	struct noise noise;
	struct noise mix_noise;
	enum verdict verdict;
};

/* @profiles need their stacks, and must outlive @diff. Returns 0 or -ENOMEM. */
int diff_init(struct diff *diff, struct profile profiles[N_SIDES]);
void diff_deinit(struct diff *diff);

/* The shares of a function's own samples, or with @is_total of all; of a call; of a node. */
struct shares diff_function_shares(const struct diff *diff, uint32_t function, bool is_total);
struct shares diff_call_shares(const struct diff *diff, const struct diff_call *call);
struct shares diff_node_shares(const struct diff *diff, uint32_t node);

static inline struct diff_call *diff_call(const struct diff *diff, uint32_t number)
{
	return (struct diff_call *)diff->calls.items + number;
}

/* Whether it is code, and not a frame that stands for missing ones. */
static inline bool diff_is_function(const struct diff *diff, uint32_t number)
{
	return number > 0 && !diff->matching.functions[number].is_mark;
}
