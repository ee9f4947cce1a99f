#include "base/memory.h"

#include <limits.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#define MMAP_THRESHOLD_BYTES (128 << 10)
#define MMAP_THRESHOLD_MAX_BYTES (32 << 20) /* The most that glibc allows. */

void memory_prepare(void)
{
	/* A fixed threshold keeps large tables in mappings of their own, which free() returns. */
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);

	/* A heap for each worker thread would each keep what its largest merge left. */
	mallopt(M_ARENA_MAX, 1);
	memory_release_start_up();
}

void memory_set_reuse(bool reuses)
{
	mallopt(M_MMAP_THRESHOLD, reuses ? MMAP_THRESHOLD_MAX_BYTES : MMAP_THRESHOLD_BYTES);
	mallopt(M_TRIM_THRESHOLD, reuses ? INT_MAX : MMAP_THRESHOLD_BYTES);
}

void memory_trim(void)
{
	malloc_trim(0);
}

static int release_read_only_pages(struct dl_phdr_info *object, size_t size, void *context)
{
	size_t page = getpagesize();

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		size_t start = (object->dlpi_addr + segment->p_vaddr + page - 1) & -page;
		size_t end = (object->dlpi_addr + segment->p_vaddr + segment->p_filesz) & -page;

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
			madvise((void *)start, end - start, MADV_DONTNEED);
	}
	return 0;
}

/*
 * Linking and initialising the libraries touches megabytes of them, most of it the TLS stack behind
 * libmicrohttpd, which never runs again. What does run is mapped again on its next use.
 */
void memory_release_start_up(void)
{
	memory_trim();
	dl_iterate_phdr(release_read_only_pages, NULL);
}
