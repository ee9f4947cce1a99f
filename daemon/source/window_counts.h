/* How the software source's windows have gone, in always-on sampling. */
#pragma once

#include "record.h"
#include "util.h"
#include "window/window_end.h"

/* The ends of user mode's windows are counted first, and then those of the kernel's. */
#define N_COUNTED_ENDS (N_USER_ENDS + N_WINDOW_ENDS)

struct window_counts {
	uint64_t n_windows;
	uint64_t n_instructions;
	uint64_t ends[N_COUNTED_ENDS];
};

static inline void window_counts_add(struct window_counts *counts,
				     const struct sample_record *record)
{
	size_t end = record->window_end + (record->flags & RECORD_KERNEL ? N_USER_ENDS : 0);

	/* With `kernel_branches = no`, a kernel sample has no instructions and no end. */
	if (!(record->flags & RECORD_WINDOW) || end >= N_COUNTED_ENDS ||
	    (record->window_end == END_BUDGET && record->n_instructions == 0))
		return;
	counts->n_windows++;
	counts->n_instructions += record->n_instructions;
	counts->ends[end]++;
}

/* The key in `status` for an index of `ends`, or NULL past the last. */
const char *window_end_name(unsigned int index);
