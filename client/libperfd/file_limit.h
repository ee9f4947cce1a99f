/* Checks RLIMIT_FSIZE first, since growing a file past it raises SIGXFSZ and ends the program. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

static inline bool file_size_allowed(uint64_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur;
}
