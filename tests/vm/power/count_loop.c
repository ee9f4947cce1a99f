/* Prints the median of what the events in its argument count in a loop of a million turns. */
#include <perfd/timer.h>

#define N_RUNS 5

static void spin(long n_turns)
{
	for (long i = 0; i < n_turns; i++)
		__asm__ volatile("nop; nop; nop; nop; nop; nop; nop; nop");
}

int main(int argc, char **argv)
{
	struct perfd_counts runs[N_RUNS];
	struct perfd_aggregate aggregate;
	struct perfd_counters *group;

	if (argc != 2 || perfd_counters_open(argv[1], &group) < 0)
		return 2;
	for (int run = 0; run < N_RUNS; run++) {
		PERFD_REGION_COUNTED("loop", group);
		struct perfd_snapshot before, after;

		perfd_counters_snapshot(group, &before);
		spin(1000000);
		perfd_counters_snapshot(group, &after);
		perfd_counters_subtract(&after, &before, &runs[run]);
	}
	return perfd_counters_aggregate(runs, N_RUNS, &aggregate) < 0 ||
	       perfd_counters_print(group, &aggregate.median, stdout) < 0;
}
