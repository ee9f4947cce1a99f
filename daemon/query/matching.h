/*
 * Finds which functions of two profiles are the same, also where they are of different builds.
 *
 * Functions match by name and module. What a compiler or a JIT adds to the name of a copy, such as
 * ".isra.0" or ".cold", does not count; nor does the offset, which any rebuild moves. A file that
 * only one side has is paired with one of the other side's that has mostly the same names, so
 * "server-v1" finds "server-v2".
 */
#pragma once

#include "profile/tree.h"
#include "query/noise.h"

struct matching {
	struct label *functions; /* Numbered from 1. Each is described by its heaviest label. */
	bool *is_rebuilt;	 /* By function: its file is another build on each side. */
	bool has_rebuilt;
	uint32_t n;
	uint32_t *numbers[N_SIDES]; /* By each side's label. */
};

/* The strings are borrowed from @labels. Returns 0 or -ENOMEM. */
int matching_init(struct matching *matching, const struct labels labels[N_SIDES],
		  const struct tree trees[N_SIDES]);
void matching_deinit(struct matching *matching);
