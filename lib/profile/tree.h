/* A profile's stacks as a tree of functions. */
#pragma once

#include "profile/labels.h"

/* Node 0 is the root, and has no function. A parent comes before its children. */
struct node {
	uint32_t parent;
	uint32_t label;

	uint64_t n_samples;	  /* Whose stacks end here. */
	uint64_t n_total_samples; /* Including those of all nodes below. */
	uint64_t total_cpu_ns;
	bool recurs; /* A node above it has the same function. */
};

struct tree {
	struct set nodes;
};

/* From the outermost callers down. These return 0 or -ENOMEM. */
int tree_init(struct tree *tree, struct labels *labels);

/* Quicker, where only sums are wanted: calls from two sites of one function stay two nodes. */
int tree_init_by_site(struct tree *tree, struct labels *labels);

/*
 * The parts of @whole that pass through functions for which @is_chosen, by label. They become the
 * root's children, and below them lie their callees; or with @upward, their callers. A sample
 * counts once, at the outermost such function.
 */
int tree_init_around(struct tree *tree, const struct tree *whole, const bool *is_chosen,
		     bool upward);

void tree_deinit(struct tree *tree);

/*
 * The numbers of the @limit heaviest nodes, in the order of an outline: each is followed by what
 * lies below it, heaviest first. The caller frees @ret. Returns 0 or -ENOMEM.
 */
int tree_order(const struct tree *tree, size_t limit, uint32_t **ret, size_t *ret_n);

static inline struct node *tree_node(const struct tree *tree, uint32_t number)
{
	return (struct node *)tree->nodes.items + number;
}
