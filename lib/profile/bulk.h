/*
 * Imports many rows at once. A long range has millions, whose frames and edges are nearly all in
 * the target already. One by one, each would wait for memory three times: for the index, the entry
 * and the row. In a batch those waits overlap.
 */
#pragma once

#include "profile/import.h"
#include "profile/rows.h"

/* What has been added up for one of the source's frames or edges. */
struct sum {
	uint64_t count;
	uint64_t weight;
};

/* Imports each frame or edge that has a count in @sums, and adds that to @rows. 0 or -ENOMEM. */
int bulk_add(struct import *import, enum part part, const struct sum *sums, struct rows *rows);

/* Imports every edge of the source, for a merge that will need them all. Returns 0 or -ENOMEM. */
int bulk_import_edges(struct import *import);
