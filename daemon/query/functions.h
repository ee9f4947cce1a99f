/* A profile's counts by function. A function owns its samples and the branches that leave it. */
#pragma once

#include "profile/tree.h"

struct function_row {
	uint64_t n_samples;	  /* Of both kinds. */
	uint64_t n_total_samples; /* With it anywhere on the stack, each counted once. */
	uint64_t n_branches;
	uint64_t cpu_ns;
	uint64_t total_cpu_ns;

	/* Full counts take 300 bytes, so they are added up only where the caller points this. */
	struct counts *counts;
};

struct function_list {
	struct labels labels;
	struct function_row *rows; /* By label. */
	uint32_t *edge_labels;	   /* By row of the profile. */

	/* What the profile's rows do not account for goes to the label without name or module. */
	struct counts remainder;
	uint32_t unknown; /* 0 if there is nothing. */
};

/* Returns 0 or -ENOMEM. */
int function_list_init(struct function_list *list, struct profile *profile);
void function_list_deinit(struct function_list *list);

/* Whether the label is of a function that has anything to show. */
bool function_list_has(const struct function_list *list, uint32_t label);

/* Adds to the `counts` of the rows that have them. */
void function_list_count(struct function_list *list);
