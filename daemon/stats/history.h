/*
 * Rolling windows over cumulative counts. A bucket holds the counts as they stood before a second
 * in which there were samples, so a window is one subtraction, an idle second costs nothing, and a
 * coarser step is had by dropping buckets.
 */
#pragma once

#include "base/cap.h"
#include "stats/counts.h"

struct history_bucket {
	uint64_t second;
	struct counts before;
};

struct history {
	uint64_t first_second; /* Needs no bucket, since nothing came before it. */
	uint64_t last_second;
	struct history_bucket *buckets;
	size_t n_buckets;
};

void history_deinit(struct history *history, struct cap *cap);

/* The step, in seconds, at which a window of that length can start. */
unsigned int history_step(uint64_t window_s);

/* The second at which a window that ends in second @now starts. */
uint64_t history_window_start(uint64_t now, uint64_t window_s);

/* Call it before adding a sample of @second to @total. It may take @cap over its limit. */
int history_advance(struct history *history, struct cap *cap, const struct counts *total,
		    uint64_t second);

/* Drops the buckets that no window can start at any more. */
void history_age(struct history *history, struct cap *cap, uint64_t now);

/* Drops every other bucket. Their samples then seem earlier than they were. */
void history_halve(struct history *history, struct cap *cap);

/* The part of @total from before @second. */
const struct counts *history_before(const struct history *history, const struct counts *total,
				    uint64_t second);
