/* Binary search of a large array that is rarely in the cache. */
#pragma once

#include <stddef.h>

/*
 * The last of the @n items of @array whose @field is at most @key, or else the first. @n is not 0.
 * Each step fetches the four items that the step after the next may look at.
 */
#define LAST_AT_MOST(array, n, field, key) \
	({ \
		__typeof__(&(array)[0]) base_ = (array); \
\
		for (size_t n_ = (n); n_ > 1; n_ -= n_ / 2) { \
			for (size_t eighth_ = 1; eighth_ < 8; eighth_ += 2) \
				__builtin_prefetch(base_ + n_ * eighth_ / 8); \
			base_ = base_[n_ / 2].field <= (key) ? base_ + n_ / 2 : base_; \
		} \
		base_; \
	})
