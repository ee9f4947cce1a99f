/*
 * pauses MILLISECONDS
 *
 * Runs a small hot loop, and prints as JSON how often it stood still for how long: a histogram with
 * a bucket for every 100 ns. No branch in the loop depends on the clock, so a window runs in full.
 */
#include <err.h>
#include <x86intrin.h>

#include "util.h"

#define BUCKET_NS 100
#define MIN_PAUSE_NS 2000
#define MAX_PAUSE_NS 200000 /* Longer ones are other tasks' turns. */
#define BATCH 8192

static uint64_t pauses[MAX_PAUSE_NS / BUCKET_NS];

static uint64_t work(uint64_t state)
{
	static volatile uint32_t table[256];

	for (int i = 0; i < 16; i++) {
		state = state * 6364136223846793005 + 1;
		if (table[state >> 56]++ & 64)
			state ^= state >> 7;
	}
	return state;
}

static double ticks_per_ns(void)
{
	uint64_t start_ns = now_ns(CLOCK_MONOTONIC), start = __rdtsc();

	usleep(50000);
	return (double)(__rdtsc() - start) / (now_ns(CLOCK_MONOTONIC) - start_ns);
}

int main(int argc, char **argv)
{
	uint64_t ms, state = 1, times[BATCH];
	double rate = ticks_per_ns();
	uint64_t shortest = MIN_PAUSE_NS * rate, longest = (MAX_PAUSE_NS - 1) * rate;

	if (argc != 2 || parse_number(argv[1], 1, UINT32_MAX, &ms) < 0)
		errx(2, "usage: pauses MILLISECONDS");
	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < ms * NS_PER_MS) {
		for (int i = 0; i < BATCH; i++) {
			state = work(state);
			times[i] = __rdtsc();
		}
		for (int i = 1; i < BATCH; i++) {
			uint64_t ticks = times[i] - times[i - 1];

			if (ticks >= shortest && ticks < longest)
				pauses[(uint64_t)(ticks / rate) / BUCKET_NS]++;
		}
	}

	printf("{\"bucket_ns\": %d, \"counts\": [", BUCKET_NS);
	for (size_t i = 0; i < ARRAY_SIZE(pauses); i++)
		printf("%s%lu", i ? "," : "", pauses[i]);
	printf("]}\n");
	return EXIT_SUCCESS;
}
