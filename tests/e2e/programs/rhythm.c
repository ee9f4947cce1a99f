/*
 * Work that a sampler can misjudge. It prints its CPU time in nanoseconds as it ends.
 *
 *   rhythm wake HZ MS       wakes HZ times a second, for two fifths of the time
 *   rhythm frames HZ MS     never sleeps: a quarter of each frame is minor(), and the rest major()
 *   rhythm threads US MS    major() itself, then minor() in a new thread, each for US
 *   rhythm children US MS   the same with a new process
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Their numbers of turns differ, or the compiler would make one function of the two. */
#define SPINNER(name, n_turns) \
	__attribute__((noinline)) static void name(long until_ns) \
	{ \
		while (now(CLOCK_MONOTONIC) < until_ns) \
			for (volatile int i = 0; i < (n_turns); i++) \
				continue; \
	}

SPINNER(minor, 200)
SPINNER(major, 201)

static void *run_minor(void *length_ns)
{
	minor(now(CLOCK_MONOTONIC) + *(long *)length_ns);
	return NULL;
}

static void take_turns(long length_ns, int in_thread)
{
	pthread_t thread;

	major(now(CLOCK_MONOTONIC) + length_ns);
	if (in_thread) {
		pthread_create(&thread, NULL, run_minor, &length_ns);
		pthread_join(thread, NULL);
	} else if (fork() == 0) {
		run_minor(&length_ns);
		_exit(0);
	} else {
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	long number = atol(argv[2]), period_ns = 1000000000 / number;
	long start_ns = now(CLOCK_MONOTONIC), end_ns = start_ns + atol(argv[3]) * 1000000;

	for (; now(CLOCK_MONOTONIC) < end_ns; start_ns += period_ns) {
		long next_ns = start_ns + period_ns;

		if (strcmp(argv[1], "wake") == 0) {
			major(start_ns + period_ns * 2 / 5);
			clock_nanosleep(
				CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ next_ns / 1000000000, next_ns % 1000000000 },
				NULL);
		} else if (strcmp(argv[1], "frames") == 0) {
			minor(start_ns + period_ns / 4);
			major(next_ns);
		} else {
			take_turns(number * 1000, strcmp(argv[1], "threads") == 0);
		}
	}
	printf("%ld\n", now(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}
