/*
 * Tells a change in a share from what two runs of the same thing differ by anyway.
 *
 * The problem. Sampling error shrinks with more samples, so by that alone any two long runs differ
 * in everything. But caches, layout and neighbours make each function a few percent faster or
 * slower from run to run, and now and then double one's time. And of hundreds of shares, some will
 * be far out by chance.
 *
 * The model. A share p varies by the binomial error of both sides, and by `spread` × p × (1 − p).
 * The spread is estimated from how the well-sampled functions moved, of which most are taken to be
 * unchanged. A change counts if it passes a Bonferroni limit over all the shares that are compared.
 *
 * The rare large swings cannot be told from a regression by the samples, so the builds decide. In a
 * file that was rebuilt, a change is likely real. In the very same code it is likelier a swing, and
 * must be larger: as if each side had only a few hundred samples.
 *
 * Estimating the spread from slices of time within each side was rejected: it takes a spike or a
 * program's phases for noise, and misses what stays the same throughout a run.
 */
#pragma once

#include "util.h"

/* No smaller change of a share is claimed. */
#define NOISE_MIN_CHANGE 0.01

enum side {
	SIDE_BASE,
	SIDE_NEW,
	N_SIDES,
};

struct noise {
	double n_samples[N_SIDES];
	double swing; /* What swings add to the sum of 1 / `n_samples`. */
	double spread;
	double limit; /* In standard deviations. */
};

/* What something has on each side, as parts of 1. NAN on a side without samples. */
struct shares {
	double of[N_SIDES];
	bool is_new; /* Its file was rebuilt, or one side never ran it. */
};

/*
 * @cpu_ns are 0 where unknown. @functions are the shares of each function's own samples, and
 * @n_compared says how many shares are large enough for a change to be claimed. Returns 0 or
 * -ENOMEM.
 */
int noise_init(struct noise *noise, const uint64_t n_samples[N_SIDES],
	       const uint64_t cpu_ns[N_SIDES], const struct shares *functions, size_t n_functions,
	       size_t n_compared);

/* How far apart @shares may be without a change. */
double noise_margin(const struct noise *noise, struct shares shares);

/* 1 if it has grown by more than the margin, -1 if it has shrunk, and else 0. */
int noise_judge(const struct noise *noise, struct shares shares);

/* The margin of a function with a tenth of the samples, and whether that would hide 5% of them. */
double noise_resolution(const struct noise *noise, bool is_new);
bool noise_has_too_few_samples(const struct noise *noise);
