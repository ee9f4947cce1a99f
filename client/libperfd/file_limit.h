/* Growing a file past RLIMIT_FSIZE raises SIGXFSZ, which would end the program. So we ask first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

static inline bool file_size_allowed(uint64_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur;
}
