/*
 * Counts the branches of a tally in two steps, so that counting has few cache misses.
 *
 * Each branch is first only appended to its tally's list, as a hit. When the tally is closed, its
 * hits are added up in an array by edge number, which all tallies of a store share. A bitmap of the
 * array's used entries then gives the rows in order, with no sorting.
 */
#pragma once

#include "profile/epoch.h"

/* A tally with this many hits is closed early. One more sample's hits still fit in COUNT_BITS. */
#define HITS_MAX (1 << 16)

/* The array and its bitmaps. All are zeros between calls of hits_add_up(). */
struct hit_sums {
	uint64_t *by_edge;
	uint64_t *used;	      /* A bit for each entry of `by_edge`, */
	uint64_t *used_words; /* and one for each word of `used`. */
	size_t capacity;      /* In edges. */
};

void hit_sums_deinit(struct hit_sums *sums);

/*
 * Moves @tally's hits, whose edges are numbered below @n_edges, into its `edges`, sorted, and into
 * its totals. Returns 0, or -ENOMEM with the hits lost.
 */
int hits_add_up(struct tally *tally, struct hit_sums *sums, size_t n_edges);
