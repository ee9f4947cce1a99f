/*
 * Random rates and moments, which make each sample a fair draw. Arithmetic only.
 *
 * The problem. A clock with a fixed period keeps its place in any work that repeats at a related
 * rate, and then sees all of that work or none. The kernel has no event with random periods.
 *
 * The method. Each CPU's clock is restarted at random moments, each time at a random rate near the
 * wanted one. A sample stands for the period that its clock had. Neither the moments nor the rates
 * depend on what runs, so every instant is as likely to be sampled as any other.
 *
 * A restart throws away what had passed of a period, which is half of one on average. The rates and
 * the samples' weights are raised to make up for it.
 *
 * A clock that counts only while its CPU or cgroup is busy might never complete a period between
 * two such moments. It is restarted after a number of samples instead.
 *
 * A faster clock, with BPF keeping a random few of its samples, needs no restarts. It was rejected
 * because the interrupt is most of what a dropped sample costs.
 */
#pragma once

#include "util.h"

/* An always-on clock's rate lies within this share of the mean. */
#define RATE_SPREAD 0.12

/* The highest rate that is drawn, over the wanted one. */
#define RATE_HEADROOM 1.16

/* Between restarts of an always-on clock, unless that would take over a second. */
#define PERIODS_PER_RESTART 100

struct dice {
	unsigned short state[3];
};

void dice_init(struct dice *dice);

/* Evenly from @mean * (1 - @spread) to @mean * (1 + @spread). */
double dice_around(struct dice *dice, double mean, double spread);

static inline bool dice_toss(struct dice *dice)
{
	return dice_around(dice, 1, 1) < 1;
}

/* The mean time between restarts of a timer that should give @frequency_hz samples a second. */
uint64_t draw_mean_interval_ns(unsigned int frequency_hz);

/* What to multiply such a timer's periods by, so that they add up to the time that has passed. */
double draw_weight(unsigned int frequency_hz);

uint64_t draw_interval_ns(struct dice *dice, unsigned int frequency_hz);
uint64_t draw_timer_period_ns(struct dice *dice, unsigned int frequency_hz);

static inline uint64_t period_for(double frequency_hz, double ns_per_unit)
{
	/* BRS wants a period above its depth of 16, and no PMU could bear one below 1,000. */
	return MAX((uint64_t)(NS_PER_S / frequency_hz / ns_per_unit), 1000);
}
