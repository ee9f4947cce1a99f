/*
 * Fills the state folder that its argument names with a made-up week of 16 busy CPUs, up to now:
 * eight services with 100,000 stacks and as many branches between them, and a short process every
 * ten seconds. If the folder has history already, this goes on from where that ends.
 *
 * All samples of a step are counted at its start, equal ones together, which takes minutes instead
 * of an hour. Only the last four hours have steps of 10 s. Earlier ones have those of ten minutes
 * that history gets after a day or two. Their dictionaries and sums are the same either way.
 */
#include "../unit/made_store.h"

#define N_SERVICES 8
#define N_STACKS 12500 /* Of each service, as are the functions. */
#define N_FUNCTIONS 3000
#define EDGES_PER_SAMPLE 8
#define DEPTH_MAX 40
#define N_CPUS 16
#define FREQUENCY_HZ 29
#define SHORT_EVERY_MS (10 * MS_PER_S)
#define FINE_MS (10 * MS_PER_S)
#define COARSE_MS (10 * MS_PER_MINUTE)

static uint32_t stacks[N_STACKS][MADE_DEPTH_MAX];
static uint32_t first_edges[N_STACKS];

/* Below @n, and mostly small. */
static uint32_t draw(uint32_t n)
{
	double x = drand48();

	return x * x * x * n;
}

/* Each leaves an earlier one near its end. */
static void make_stacks(void)
{
	size_t depths[N_STACKS] = {};

	for (size_t i = 0; i < N_STACKS; i++) {
		size_t from = draw(i), kept = depths[from] - MIN(depths[from], 1 + draw(8));

		memcpy(stacks[i], stacks[from], kept * sizeof(uint32_t));
		depths[i] = i == 0 ? 12 : MIN(kept + 1 + lrand48() % 6, DEPTH_MAX);
		for (; kept < depths[i]; kept++)
			stacks[i][kept] = 1 + draw(N_FUNCTIONS);
		first_edges[i] = lrand48() % N_STACKS;
	}
}

static void count(struct made_store *made, struct run *run, int64_t time_ms, uint32_t stack,
		  uint32_t n)
{
	struct made_sample sample = { run, time_ms, .first_edge = first_edges[stack],
				      EDGES_PER_SAMPLE, n - 1 };

	memcpy(sample.stack, stacks[stack], sizeof(sample.stack));
	made_store_count(made, &sample);
}

static void run_briefly(struct made_store *made, int64_t time_ms, pid_t pid)
{
	CLEANUP(run_unrefp) struct run *run = made_run(pid, 0, "job", time_ms);

	run->end_ms = time_ms + 100;
	count(made, run, time_ms, draw(N_STACKS), 1);
}

/* Stacks are met in the order of chance, so no two blocks number them alike. */
static void count_step(struct made_store *made, struct run **runs, int64_t time_ms, int64_t step_ms)
{
	static uint32_t counts[N_SERVICES * N_STACKS], met[N_SERVICES * N_STACKS];
	size_t n_met = 0;

	for (int64_t i = step_ms * N_CPUS * FREQUENCY_HZ / MS_PER_S; i > 0; i--) {
		uint32_t drawn = draw(N_SERVICES) * N_STACKS + draw(N_STACKS);

		if (counts[drawn]++ == 0)
			met[n_met++] = drawn;
	}
	for (size_t i = 0; i < n_met; i++)
		count(made, runs[met[i] / N_STACKS], time_ms, met[i] % N_STACKS,
		      EXCHANGE(counts[met[i]], 0));
	for (int64_t at_ms = time_ms; at_ms < time_ms + step_ms; at_ms += SHORT_EVERY_MS)
		run_briefly(made, time_ms, 1000 + at_ms / SHORT_EVERY_MS % 30000);
}

static int64_t round_down(int64_t time_ms, int64_t step_ms)
{
	return time_ms - time_ms % step_ms;
}

int main(int argc, char **argv)
{
	static const char *const names[N_SERVICES] = { "web",	"database", "cache",  "search",
						       "queue", "mail",	    "backup", "metrics" };
	int64_t now_ms = now_ns(CLOCK_REALTIME) / NS_PER_MS;
	int64_t time_ms = round_down(now_ms - 7 * MS_PER_DAY, MS_PER_HOUR);
	int64_t fine_ms = round_down(now_ms - 4 * MS_PER_HOUR, COARSE_MS);
	CLEANUP(made_store_freep) struct made_store *made = made_store_new(argv[argc - 1], time_ms);
	struct run *runs[N_SERVICES];

	made->caps[CAP_EDGES].limit = cap_default(CAP_EDGES, false, N_CPUS);
	store_configure(made->store, 30);
	make_stacks();
	for (int i = 0; i < N_SERVICES; i++)
		runs[i] = made_run(100 + i, 1000 + i % 3, names[i], MS_PER_DAY);
	FOR_EACH_BLOCK (&made->store->catalog.blocks, block)
		time_ms = MAX(time_ms, round_down(block->facts.end_ms - 1, FINE_MS) + FINE_MS);

	while (time_ms < (int64_t)(now_ns(CLOCK_REALTIME) / NS_PER_MS)) {
		int64_t step_ms = time_ms < fine_ms ? COARSE_MS - time_ms % COARSE_MS : FINE_MS;

		made_store_advance(made, time_ms);
		count_step(made, runs, time_ms, step_ms);
		time_ms += step_ms;
	}
	for (int i = 0; i < N_SERVICES; i++)
		run_unref(runs[i]);
	return EXIT_SUCCESS;
}
