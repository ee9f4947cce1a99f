/*
 * Measures, from inside a thread, how long a sampler stops it for.
 *
 *   sample_pause HZ SECONDS
 *
 * It times short pieces of work, and notes those that took far too long. The sampler's pauses are
 * told from the scheduler's tick and other noise by their rhythm: they come evenly for a while, at
 * a rate near HZ, and are no part of a faster rhythm. Prints their mean in nanoseconds, and how
 * many there were.
 */
#include "util.h"

#define PAUSES_MAX (1 << 20)
#define PAUSE_MIN_NS 1500
#define PAUSE_MAX_NS 500000
#define JITTER_NS 15000
#define PIECE_WORDS 24

/* perfd changes its rate about once a second, within this share of HZ. */
#define RATE_RANGE 0.2

/* How many even steps a pause needs on each side. */
#define STEPS 2

/* The shortest period of a kernel's tick, be it a guest's or its host's. */
#define TICK_MIN_NS (900 * NS_PER_US)

static struct pause {
	uint64_t start_ns;
	uint64_t length_ns;
} pauses[PAUSES_MAX];

static int compare(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Some ten windows' worth of calls and unpredictable branches. */
static void work(void)
{
	static uint64_t words[PIECE_WORDS];

	for (size_t i = 0; i < PIECE_WORDS; i++)
		words[i] = words[i] * 6364136223846793005 + i + 1;
	qsort(words, PIECE_WORDS, sizeof(words[0]), compare);
}

static size_t observe(uint64_t duration_ns)
{
	uint64_t before = now_ns(CLOCK_MONOTONIC), end = before + duration_ns;
	double usual_ns = 0;
	size_t n = 0;

	while (before < end && n < PAUSES_MAX) {
		uint64_t after;

		work();
		after = now_ns(CLOCK_MONOTONIC);
		if (usual_ns > 0 && after - before > usual_ns + PAUSE_MIN_NS)
			pauses[n++] = (struct pause){ before, after - before - usual_ns };
		else
			usual_ns += (after - before - usual_ns) / (usual_ns > 0 ? 1024 : 1);
		before = after;
	}
	return n;
}

/* The first pause from @time_ns on, or @n. */
static size_t find_pause(size_t n, uint64_t time_ns)
{
	size_t low = 0, high = n;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (pauses[middle].start_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Whether there are pauses all along STEPS steps from pause @i. Each is found from the last. */
static bool goes_on(size_t n, size_t i, int64_t step_ns)
{
	for (int step = 0; step < STEPS; step++) {
		uint64_t due_ns = pauses[i].start_ns + step_ns;

		i = find_pause(n, due_ns - JITTER_NS);
		if (i == n || pauses[i].start_ns > due_ns + JITTER_NS)
			return false;
	}
	return true;
}

static bool has_rhythm(size_t n, size_t i, int64_t period_ns)
{
	return goes_on(n, i, period_ns) && goes_on(n, i, -period_ns);
}

/* Every so many ticks come evenly too. */
static bool is_a_tick(size_t n, size_t i, uint64_t period_ns)
{
	for (uint64_t parts = 2; period_ns / parts >= TICK_MIN_NS; parts++)
		if (goes_on(n, i, period_ns / parts) || goes_on(n, i, -(period_ns / parts)))
			return true;
	return false;
}

static bool is_a_sample(size_t n, size_t i, uint64_t hz)
{
	uint64_t start_ns = pauses[i].start_ns;
	uint64_t shortest_ns = NS_PER_S / (hz * (1 + RATE_RANGE));
	uint64_t longest_ns = NS_PER_S / (hz * (1 - RATE_RANGE));

	for (size_t next = find_pause(n, start_ns + shortest_ns);
	     next < n && pauses[next].start_ns <= start_ns + longest_ns; next++)
		if (has_rhythm(n, i, pauses[next].start_ns - start_ns))
			return !is_a_tick(n, i, pauses[next].start_ns - start_ns);
	return false;
}

int main(int argc, char **argv)
{
	uint64_t hz, seconds, sum_ns = 0, n_found = 0;
	size_t n;

	if (argc != 3 || parse_number(argv[1], 1, 10000, &hz) < 0 ||
	    parse_number(argv[2], 1, 600, &seconds) < 0)
		return 2;
	memset(pauses, 0, sizeof(pauses));
	n = observe(seconds * NS_PER_S);

	/* A longer one is another task's turn on the CPU. */
	for (size_t i = 0; i < n; i++) {
		if (pauses[i].length_ns < PAUSE_MAX_NS && is_a_sample(n, i, hz)) {
			sum_ns += pauses[i].length_ns;
			n_found++;
		}
	}
	printf("%ju %ju\n", (uintmax_t)(n_found ? sum_ns / n_found : 0), (uintmax_t)n_found);
	return 0;
}
