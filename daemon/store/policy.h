/*
 * What to do next to a catalog's blocks, as they age or press on a cap. It only decides; upkeep.h
 * does it. docs/history.md states these rules for users.
 */
#pragma once

#include "store/catalog.h"

#define PLAN_INPUTS_MAX 64

/* A run that has ended is folded into its program if it lasted less than this. */
#define SHORT_RUN_MS MS_PER_MINUTE

/* Merges `inputs` into one block, or deletes the only one. */
struct plan {
	struct block *inputs[PLAN_INPUTS_MAX]; /* Of one user, oldest first. */
	size_t n_inputs;		       /* 0 if there is nothing to do. */

	bool deletes;
	int64_t step_ms;
	bool folds;
	enum stage stage;	 /* Of the result. */
	unsigned int reductions; /* What the result gives up, beyond what its inputs have. */
};

struct pressure {
	bool counts_stored; /* The cap is disk_bytes, and not history_bytes. */
	bool is_urgent;	    /* There is no time to merge. */
};

/* The next merge of blocks that have grown old. Blocks on the disk count only if @with_stored. */
struct plan policy_for_age(const struct catalog *catalog, bool with_stored);

/* The next step in freeing bytes, from the user whose blocks take the most. */
struct plan policy_for_pressure(const struct catalog *catalog, struct pressure pressure);

/* The size of the blocks in memory; with @counts_stored, of those on the disk as well. */
uint64_t policy_bytes(const struct catalog *catalog, bool counts_stored);
