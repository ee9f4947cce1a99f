#include "ticks.h"

#include <stdatomic.h>

struct instant {
	uint64_t ticks;
	uint64_t ns;
};

/* Reads both clocks at once, as nearly as can be: the tightest of a few tries. */
static struct instant read_both(void)
{
	uint64_t best_spread = UINT64_MAX;
	struct instant best = {};

	for (int i = 0; i < 8; i++) {
		uint64_t before = ticks_now();
		uint64_t ns = now_ns(CLOCK_MONOTONIC_RAW);
		uint64_t spread = ticks_now() - before;

		if (spread < best_spread) {
			best_spread = spread;
			best = (struct instant){ before + spread / 2, ns };
		}
	}
	return best;
}

static uint64_t measure_hz(void)
{
	struct timespec pause = { .tv_nsec = NS_PER_MS };
	struct instant start = read_both(), end;

	TEMP_FAILURE_RETRY(nanosleep(&pause, &pause));
	end = read_both();
	return (uint64_t)((double)(end.ticks - start.ticks) * 1e9 / (double)(end.ns - start.ns));
}

uint64_t perfd_ticks_hz(void)
{
	static _Atomic uint64_t hz;

	if (!hz)
		hz = ticks_stated_hz() ?: measure_hz();
	return hz;
}
