/* Large arrays that are read at random spend much of their time in TLB misses and page faults. */
#pragma once

#include <malloc.h>
#include <sys/mman.h>

#include "util.h"

/* In a smaller array, the unused rest of the last huge page would be too large a share. */
#define HUGE_ARRAY_BYTES (4 << 20)

/* Asks the kernel to back @array, from malloc(), with huge pages if it is large. May do nothing. */
static inline void prefer_huge_pages(void *array, size_t size)
{
	uintptr_t page, start;

	if (size < HUGE_ARRAY_BYTES)
		return;

	/* Advice for only a part would split the mapping, and realloc() could no longer move it. */
	page = getpagesize();
	start = (uintptr_t)array & -page;
	madvise((void *)start, (uintptr_t)array + malloc_usable_size(array) - start, MADV_HUGEPAGE);
}
