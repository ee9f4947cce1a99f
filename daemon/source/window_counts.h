/* How the software source's windows have gone, in always-on sampling. */
#pragma once

#include "record.h"
#include "util.h"

#define WINDOW_ENDS_MAX 32

struct window_counts {
	uint64_t n_windows;
	uint64_t n_instructions;
	uint64_t ends[WINDOW_ENDS_MAX];
};

static inline void window_counts_add(struct window_counts *counts,
				     const struct sample_record *record)
{
	if (!(record->flags & RECORD_WINDOW) || record->flags & RECORD_KERNEL ||
	    record->window_end >= WINDOW_ENDS_MAX)
		return;
	counts->n_windows++;
	counts->n_instructions += record->n_instructions;
	counts->ends[record->window_end]++;
}

/* The key in `status` for a record's `window_end`, or NULL past the last reason. */
const char *window_end_name(unsigned int end);
