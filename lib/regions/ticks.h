/* The timers' clock: the time-stamp counter on x86, the virtual counter on aarch64, else ns. */
#pragma once

#include "util.h"

#if defined(__x86_64__) || defined(__i386__)
#define TICKS_X86 1
#endif

/* Earlier instructions finish before the counter is read. */
static inline uint64_t ticks_now(void)
{
#if defined(TICKS_X86)
	uint32_t low, high;

	__asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return (uint64_t)high << 32 | low;
#elif defined(__aarch64__)
	uint64_t ticks;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
	return ticks;
#else
	return now_ns(CLOCK_MONOTONIC);
#endif
}

/* Ticks a second, or 0 where that must be measured. */
static inline uint64_t ticks_stated_hz(void)
{
#if defined(TICKS_X86)
	return 0;
#elif defined(__aarch64__)
	uint64_t hz;

	__asm__("mrs %0, cntfrq_el0" : "=r"(hz));
	return hz;
#else
	return NS_PER_S;
#endif
}

/* Ticks a second. Where that must be measured, the first call sleeps for a millisecond. */
uint64_t perfd_ticks_hz(void);
