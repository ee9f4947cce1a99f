/*
 * Tells the kernel's windows what x86's time stamp counter reads. BPF cannot run RDTSC, but it can
 * read CLOCK_MONOTONIC. So the daemon reads both at each tick, and shares the line through the last
 * two readings. It shares a line only if the one before it came true.
 */
#pragma once

#include "util.h"
#include "x86/calibration.h"

struct tsc_follower {
	volatile struct tsc_lines *shared; /* NULL where the CPUs' counters may differ. */
	struct tsc_line last;
};

void tsc_follower_init(struct tsc_follower *follower, struct tsc_lines *shared);

/* Takes a reading of both clocks. A line lasts for TSC_LINE_NS. */
void tsc_follow(struct tsc_follower *follower);

/* The arithmetic of tsc_follow(): the counter read @ticks at @ns. */
void tsc_add_reading(struct tsc_follower *follower, uint64_t ns, uint64_t ticks);
