#include "query/noise.h"

#include <math.h>

/* The chance of any false claim in one comparison, if the model holds. */
#define FALSE_CLAIM_CHANCE 0.01

/* tests/bench/bench_diff.py measures what these give on real programs. */
#define SPREAD_MIN 0.04
#define SPREAD_MAX 0.25
#define SWING_SAMPLES 400

/* Beyond this much CPU time, swings are taken to average out, by its square root. */
#define SWING_NS (5.0 * NS_PER_S)

/* The spread is estimated from functions with so many samples on each side, given so many. */
#define ESTIMATE_MIN_SAMPLES 20
#define ESTIMATE_MIN_FUNCTIONS 6

/* Half of a normal distribution lies within so many standard deviations. */
#define QUARTILE 0.6745

#define TYPICAL_SHARE 0.1
#define CHANGE_OF_INTEREST 0.05

struct move {
	double log_ratio;
	double variance; /* From sampling alone. */
};

static int compare_moves(const void *a, const void *b)
{
	return COMPARE(((const struct move *)a)->log_ratio, ((const struct move *)b)->log_ratio);
}

/*
 * The least spread that explains half of the moves. They count from their median, since one
 * function's growth takes a part of every other's share.
 */
static double fit_spread(struct move *moves, size_t n)
{
	double spread = SPREAD_MIN;

	if (n < ESTIMATE_MIN_FUNCTIONS)
		return spread;
	qsort(moves, n, sizeof(*moves), compare_moves);
	while (spread < SPREAD_MAX) {
		size_t n_explained = 0;

		for (size_t i = 0; i < n; i++)
			n_explained += fabs(moves[i].log_ratio - moves[n / 2].log_ratio) <=
				       QUARTILE * sqrt(moves[i].variance + spread * spread);
		if (2 * n_explained >= n)
			break;
		spread *= 1.1;
	}
	return spread;
}

/* How many standard deviations a normal value passes, either way, with that @chance. */
static double find_limit(double chance)
{
	double limit = 0;

	while (erfc(limit / M_SQRT2) > chance)
		limit += 0.01;
	return limit;
}

static double swing_of(uint64_t cpu_ns)
{
	return 1 / (SWING_SAMPLES * sqrt(fmax(cpu_ns / SWING_NS, 1)));
}

int noise_init(struct noise *noise, const uint64_t n_samples[N_SIDES],
	       const uint64_t cpu_ns[N_SIDES], const struct shares *functions, size_t n_functions,
	       size_t n_compared)
{
	CLEANUP(freep) struct move *moves = calloc(n_functions + 1, sizeof(*moves));
	size_t n = 0;

	if (!moves)
		return -ENOMEM;
	for (const struct shares *shares = functions; shares < functions + n_functions; shares++) {
		double before = shares->of[SIDE_BASE] * n_samples[SIDE_BASE];
		double after = shares->of[SIDE_NEW] * n_samples[SIDE_NEW];

		if (before >= ESTIMATE_MIN_SAMPLES && after >= ESTIMATE_MIN_SAMPLES)
			moves[n++] = (struct move){ log(after / before), 1 / before + 1 / after };
	}
	*noise = (struct noise){
		.n_samples = { n_samples[SIDE_BASE], n_samples[SIDE_NEW] },
		.swing = swing_of(cpu_ns[SIDE_BASE]) + swing_of(cpu_ns[SIDE_NEW]),
		.spread = fit_spread(moves, n),
		.limit = find_limit(FALSE_CLAIM_CHANCE / MAX(n_compared, 1)),
	};
	return 0;
}

double noise_margin(const struct noise *noise, struct shares shares)
{
	double before = shares.of[SIDE_BASE], after = shares.of[SIDE_NEW];

	/* The true share may be anywhere between the two. Near a half it would vary most. */
	double worst = fmin(fmax(0.5, fmin(before, after)), fmax(before, after));
	double weight = 1 / noise->n_samples[SIDE_BASE] + 1 / noise->n_samples[SIDE_NEW] +
			(shares.is_new ? 0 : noise->swing);
	double mean = (before + after) / 2, drift = noise->spread * mean * (1 - mean);

	if (isnan(mean))
		return NAN;
	return fmax(noise->limit * sqrt(worst * (1 - worst) * weight + drift * drift),
		    NOISE_MIN_CHANGE);
}

int noise_judge(const struct noise *noise, struct shares shares)
{
	double change = shares.of[SIDE_NEW] - shares.of[SIDE_BASE];

	if (fabs(change) > NOISE_MIN_CHANGE && fabs(change) > noise_margin(noise, shares))
		return COMPARE(change, 0);
	return 0;
}

double noise_resolution(const struct noise *noise, bool is_new)
{
	return noise_margin(noise, (struct shares){ { TYPICAL_SHARE, TYPICAL_SHARE }, is_new });
}

bool noise_has_too_few_samples(const struct noise *noise)
{
	struct noise sampling = *noise;

	sampling.spread = SPREAD_MIN;
	return !(noise_resolution(&sampling, true) <= CHANGE_OF_INTEREST);
}
