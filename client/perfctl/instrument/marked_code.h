/*
 * Works out which instructions lie between markers.
 *
 * Compilers copy markers and move blocks, so that an end may come before its begin, and neither
 * need come once. So a region is what can run after a begin marker and before an end marker of the
 * same name. Begins that lead into the same code make one region; separate copies make several.
 */
#pragma once

#include "perfctl/instrument/marker_scan.h"

#define MARKED_MAX_INSTRUCTIONS 200000

struct marked_region {
	const struct marker *begin; /* The first of its begin markers. */
	const struct binary_code *code;
	size_t n_begins;
	size_t n_ends; /* If 0, the region runs to the end of its function. */
	/* Its instructions' offsets within `code`, ascending. Markers are left out. */
	uint64_t *places;
	size_t n_places, capacity;
};

struct marked_code {
	struct markers markers;
	struct marked_region *regions; /* In the order of the file. */
	size_t n_regions;
	size_t n_stray_ends; /* End markers that no begin marker leads to. */
};

/* Returns 0, -E2BIG past MARKED_MAX_INSTRUCTIONS, or -ENOMEM. Deinitialize @marked either way. */
int marked_code_find(struct marked_code *marked, const struct binary *binary);
void marked_code_deinit(struct marked_code *marked);
