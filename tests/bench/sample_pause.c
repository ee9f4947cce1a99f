/*
 * Measures, from inside a thread, how long a sampler stops it for.
 *
 *   sample_pause HZ SECONDS
 *
 * It times short pieces of work, and notes those that took far too long. The sampler's pauses are
 * told from the scheduler's tick and other noise by their rhythm. Prints their mean in nanoseconds,
 * and how many there were.
 */
#include "util.h"

#define PAUSES_MAX (1 << 20)
#define PAUSE_MIN_NS 1500
#define JITTER_NS 15000
#define PIECE_WORDS 24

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

static bool has_pause_at(size_t n, uint64_t time_ns)
{
	size_t low = 0, high = n;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (pauses[middle].start_ns + JITTER_NS < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low < n && pauses[low].start_ns <= time_ns + JITTER_NS;
}

int main(int argc, char **argv)
{
	uint64_t hz, seconds, period_ns, sum_ns = 0, n_found = 0;
	size_t n;

	if (argc != 3 || parse_number(argv[1], 1, 10000, &hz) < 0 ||
	    parse_number(argv[2], 1, 600, &seconds) < 0)
		return 2;
	period_ns = NS_PER_S / hz;
	memset(pauses, 0, sizeof(pauses));
	n = observe(seconds * NS_PER_S);

	/* A longer one is another task's turn on the CPU. */
	for (size_t i = 0; i < n; i++) {
		if (pauses[i].length_ns < 250 * NS_PER_US &&
		    has_pause_at(n, pauses[i].start_ns - period_ns) &&
		    has_pause_at(n, pauses[i].start_ns + period_ns)) {
			sum_ns += pauses[i].length_ns;
			n_found++;
		}
	}
	printf("%ju %ju\n", (uintmax_t)(n_found ? sum_ns / n_found : 0), (uintmax_t)n_found);
	return 0;
}
