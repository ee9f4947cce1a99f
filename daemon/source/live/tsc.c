#include "source/live/tsc.h"

#define CLOCK_SOURCES_PATH "/sys/devices/system/clocksource/clocksource0/available_clocksource"

/* How far a line may be from the next reading. */
#define ERROR_NS_MAX (10 * NS_PER_US)

/* A reading that took longer was interrupted. Over a shorter time than this, a rate is noise. */
#define READING_NS_MAX (2 * NS_PER_US)
#define BASELINE_NS_MIN (10 * NS_PER_MS)

/* The kernel takes the counter off this list if it finds that it differs between CPUs. */
static bool is_same_on_all_cpus(void)
{
	CLEANUP(fclosep) FILE *file = fopen(CLOCK_SOURCES_PATH, "re");
	char name[64];

	while (file && fscanf(file, "%63s", name) == 1)
		if (streq(name, "tsc"))
			return true;
	return false;
}

void tsc_follower_init(struct tsc_follower *follower, struct tsc_lines *shared)
{
	*follower = (struct tsc_follower){ is_same_on_all_cpus() ? shared : NULL };
}

static bool came_true(struct tsc_line line, uint64_t ns, uint64_t ticks)
{
	uint64_t margin = tsc_ticks_in(line, ERROR_NS_MAX);

	return line.rate != 0 && ticks - tsc_at(line, ns) + margin <= 2 * margin;
}

void tsc_add_reading(struct tsc_follower *follower, uint64_t ns, uint64_t ticks)
{
	struct tsc_line last = follower->last, line = { ns, ticks };
	uint64_t next = !follower->shared->current;

	if (ns - last.ns < BASELINE_NS_MIN)
		return;
	if (ns - last.ns < TSC_LINE_NS)
		line.rate = ((ticks - last.ticks) << TSC_RATE_SHIFT) / (ns - last.ns);
	follower->last = line;

	if (!came_true(last, ns, ticks))
		line.rate = 0;
	follower->shared->lines[next] = line;
	follower->shared->current = next;
}

void tsc_follow(struct tsc_follower *follower)
{
#ifdef __x86_64__
	uint64_t before_ns = now_ns(CLOCK_MONOTONIC), ticks = __builtin_ia32_rdtsc();
	uint64_t ns = now_ns(CLOCK_MONOTONIC);

	if (follower->shared && ns - before_ns <= READING_NS_MAX)
		tsc_add_reading(follower, ns, ticks);
#endif
}
