/* Seeded random numbers, so that a failure can be repeated. */
#pragma once

#include "util.h"

/* SplitMix64. */
static inline uint64_t random_word(uint64_t *state)
{
	uint64_t word = *state += 0x9e3779b97f4a7c15;

	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return word ^ word >> 31;
}

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
	return random_word(state) % limit;
}

static inline bool one_in(uint64_t *state, uint64_t n)
{
	return random_below(state, n) == 0;
}
