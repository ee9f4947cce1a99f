#include "source/live/draw.h"

#include <sys/random.h>

#define INTERVAL_MIN_NS (100 * NS_PER_MS)
#define INTERVAL_USUAL_NS NS_PER_S
#define INTERVAL_SPREAD 0.5

/* With fewer, what a restart throws away would be too far from half a period. */
#define PERIODS_PER_RESTART_MIN 16

void dice_init(struct dice *dice)
{
	uint64_t time_ns = now_ns(CLOCK_MONOTONIC);

	if (getrandom(dice->state, sizeof(dice->state), GRND_INSECURE) < 0)
		memcpy(dice->state, &time_ns, sizeof(dice->state));
}

double dice_around(struct dice *dice, double mean, double spread)
{
	return mean * (1 + spread * (2 * erand48(dice->state) - 1));
}

uint64_t draw_mean_interval_ns(unsigned int frequency_hz)
{
	uint64_t period_ns = NS_PER_S / frequency_hz;
	uint64_t interval_ns = MIN(PERIODS_PER_RESTART * period_ns, INTERVAL_USUAL_NS);

	return MAX(interval_ns, MAX(PERIODS_PER_RESTART_MIN * period_ns, INTERVAL_MIN_NS));
}

double draw_weight(unsigned int frequency_hz)
{
	double n_periods = (double)draw_mean_interval_ns(frequency_hz) * frequency_hz / NS_PER_S;

	return (n_periods + 0.5) / n_periods;
}

uint64_t draw_interval_ns(struct dice *dice, unsigned int frequency_hz)
{
	return dice_around(dice, (double)draw_mean_interval_ns(frequency_hz), INTERVAL_SPREAD);
}

uint64_t draw_timer_period_ns(struct dice *dice, unsigned int frequency_hz)
{
	return period_for(dice_around(dice, frequency_hz * draw_weight(frequency_hz), RATE_SPREAD),
			  1);
}
