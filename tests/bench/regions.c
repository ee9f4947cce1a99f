/*
 * Prints the nanoseconds of CPU time for two bare counter reads, an empty region and a nested one,
 * in the slowest of as many threads as the argument says. Each is the median of alternating rounds.
 */
#include <perfd/timer.h>
#include <pthread.h>

#include "regions/ticks.h"

#define N_PASSES 100000
#define N_ROUNDS 41
#define MAX_THREADS 64

static void read_twice(void)
{
	for (int i = 0; i < N_PASSES; i++) {
		ticks_now();
		ticks_now();
	}
}

static void time_regions(void)
{
	for (int i = 0; i < N_PASSES; i++) {
		PERFD_REGION("empty");
	}
}

static void time_nested_regions(void)
{
	for (int i = 0; i < N_PASSES / 2; i++) {
		PERFD_REGION("outer");
		PERFD_REGION("inner");
	}
}

static void (*const loops[])(void) = { read_twice, time_regions, time_nested_regions };
static pthread_barrier_t barrier;

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void *measure(void *medians_ns)
{
	uint64_t times_ns[ARRAY_SIZE(loops)][N_ROUNDS];

	for (size_t round = 0; round < N_ROUNDS; round++) {
		for (size_t loop = 0; loop < ARRAY_SIZE(loops); loop++) {
			uint64_t start_ns;

			pthread_barrier_wait(&barrier);
			start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
			loops[loop]();
			times_ns[loop][round] = now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
		}
	}
	for (size_t loop = 0; loop < ARRAY_SIZE(loops); loop++) {
		qsort(times_ns[loop], N_ROUNDS, sizeof(uint64_t), compare_times);
		((uint64_t *)medians_ns)[loop] = times_ns[loop][N_ROUNDS / 2];
	}
	return NULL;
}

int main(int argc, char **argv)
{
	uint64_t medians_ns[MAX_THREADS][ARRAY_SIZE(loops)], n_threads;
	pthread_t threads[MAX_THREADS];

	if (argc != 2 || parse_number(argv[1], 1, MAX_THREADS, &n_threads) < 0)
		return 2;
	pthread_barrier_init(&barrier, NULL, n_threads);
	for (size_t i = 0; i < n_threads; i++)
		if (pthread_create(&threads[i], NULL, measure, medians_ns[i]) != 0)
			return 1;
	for (size_t i = 0; i < n_threads; i++)
		pthread_join(threads[i], NULL);

	for (size_t loop = 0; loop < ARRAY_SIZE(loops); loop++) {
		uint64_t slowest_ns = 0;

		for (size_t i = 0; i < n_threads; i++)
			slowest_ns = MAX(slowest_ns, medians_ns[i][loop]);
		printf("%.2f\n", (double)slowest_ns / N_PASSES);
	}
	return 0;
}
