/*
 * Counts one sample into a store, in two steps. The first finds its locations, and may find that
 * the sample has to wait for a reader. Only the second counts, so a sample can be tried again.
 */
#pragma once

#include "resolve/locator.h"
#include "unwind/unwind.h"

/* perf.data has room for no more in a sample. */
#define SAMPLE_BRANCHES_MAX (UINT16_MAX / sizeof(struct branch))

struct located_frame {
	uint64_t address; /* Unless it is a mark. */
	uint64_t location;
	bool is_mark;
};

/* A sample between the two steps. */
struct located {
	enum stack_end end;
	size_t n_frames;
	struct located_frame frames[2 * STACK_DEPTH_MAX + 4]; /* Innermost first. */
	struct call_stack part; /* Scratch: the kernel's or the user stack, before `frames`. */

	uint64_t flags; /* Of all its branches together. */
	size_t n_edges;
	struct edge *edges; /* Oldest first. They lie in `room`. */
	struct edge room[SAMPLE_BRANCHES_MAX];
};

void sample_locate(const struct sample *sample, struct locator *locator, struct located *ret);

/* Returns 0 or -ENOMEM. */
int sample_count(const struct sample *sample, struct locator *locator, struct located *located,
		 struct store *store, int64_t time_ms);
