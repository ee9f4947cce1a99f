/* A process's taken branches, one for each source and target, for one query. */
#pragma once

#include "stats/functions.h"

struct branch_total {
	const struct edge *edge; /* For its addresses and type. */
	const struct function *from;
	const struct function *to;
	uint64_t count;
	uint64_t mispredicted;
	uint64_t cycles;
	uint64_t site_count; /* Of all taken branches from this instruction. */
	uint64_t not_taken;
};

struct branch_list {
	struct branch_total *branches; /* By source. Those of one instruction are together. */
	size_t n_branches;
};

/* Leaves out what touches the kernel unless @with_kernel. Returns 0 or -ENOMEM. */
int branch_list_init(struct branch_list *list, struct function_index *index, bool with_kernel);
void branch_list_deinit(struct branch_list *list);

static inline enum branch_type branch_total_type(const struct branch_total *branch)
{
	return branch->edge->kind & KIND_TYPE_MASK;
}

/* How often the instruction did not go its usual way, or this one, whichever is less. */
static inline uint64_t branch_total_surprises(const struct branch_total *branch)
{
	return MIN(branch->count, branch->site_count + branch->not_taken - branch->count);
}

static inline bool edge_touches_kernel(const struct edge *edge)
{
	return address_is_kernel(edge->from) || address_is_kernel(edge->to);
}
