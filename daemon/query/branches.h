/* A profile's taken branches, one for each source and target, and the calls among them. */
#pragma once

#include "profile/labels.h"
#include "profile/misses.h"

struct branch_total {
	uint64_t from; /* Locations. */
	uint64_t to;
	uint32_t from_label;
	uint32_t to_label;
	enum branch_type type;
	uint64_t count;
	uint64_t mispredicted;
	uint64_t cycles;
	uint64_t site_count; /* Of all taken branches from this instruction. */
	uint64_t not_taken;

	/* These are NAN without evidence. */
	double miss_estimate; /* Of the instruction. */
	double miss_time;     /* Of this branch, and of the instruction's falling through. */
};

struct branch_list {
	struct labels labels;
	struct branch_total *branches;
	size_t n_branches;
};

/*
 * Leaves out what touches the kernel unless @with_kernel. Without the profile's stacks, no miss has
 * a time. Returns 0 or -ENOMEM.
 */
int branch_list_init(struct branch_list *list, struct profile *profile, bool with_kernel);
void branch_list_deinit(struct branch_list *list);

/* Which code a list is about. */
struct branch_scope {
	bool with_kernel;
	bool (*has)(uint64_t location, void *context); /* NULL for all. */
	void *context;
};

/* The second half of branch_list_init(), for a list that so far has only its `labels`. */
int branch_list_fill(struct branch_list *list, struct branch_scope scope);

/* Reduces the list to one entry for each caller and callee. */
void branch_list_keep_calls(struct branch_list *list);

/*
 * A sort key. Branches whose misses have a known time come first, by that time. Those without
 * evidence follow, by the lesser of their own count and that of the instruction's other outcomes.
 */
static inline uint64_t branch_total_miss_rank(const struct branch_total *branch)
{
	uint64_t n_others = branch->site_count + branch->not_taken - branch->count;

	if (branch->miss_time > 0)
		return miss_time_rank(branch->miss_time) | UINT64_C(1) << 63;
	if (isnan(branch->miss_time) && kind_is_predicted(branch->type))
		return MIN(branch->count, n_others);
	return branch->mispredicted;
}

/* How a location is spelt: from its function's start, or without one from its file's. */
struct spelling {
	const struct label *label;
	bool has_offset;
	uint64_t offset;
};

struct spelling labels_spell(struct labels *labels, uint64_t location);
