/* Times regions in the ways that its arguments name, one after another. Builds as C and as C++. */
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <perfd/timer.h>

static char **rest;

static void tick(void)
{
	for (int i = 0; i < 1000; i++) {
		PERFD_REGION("tick");
	}
}

static double clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Prints, by the clock, the least and the most that "outer" can have taken. */
static void nest(void)
{
	const struct perfd_label *label = PERFD_LABEL("outer");
	double outside = clock_ns(), inside;
	struct perfd_timer timer;

	perfd_timer_start(&timer, label);
	inside = clock_ns();
	usleep(5000);
	for (int i = 0; i < 5; i++) {
		PERFD_REGION("inner");
		usleep(3000);
	}
	inside = clock_ns() - inside;
	perfd_timer_stop(&timer);
	perfd_timer_stop(&timer);
	printf("%.0f %.0f\n", inside, clock_ns() - outside);
}

static void *tick_in_thread(void *unused)
{
	tick();
	return unused;
}

static void threads(void)
{
	pthread_t ids[8];

	for (int wave = 0; wave < 25; wave++) {
		for (int i = 0; i < 8; i++)
			pthread_create(&ids[i], NULL, tick_in_thread, NULL);
		for (int i = 0; i < 8; i++)
			pthread_join(ids[i], NULL);
	}
}

static void pass(const char *name, const char *location)
{
	PERFD_REGION_LABELLED(perfd_label_get(name, location));
}

static void labels(void)
{
	char location[32];

	for (long i = strtol(*rest++, NULL, 10); i > 0; i--) {
		snprintf(location, sizeof(location), "input.calc:%ld", i);
		pass("expression", location);
	}
}

static void odd(void)
{
	pass("a\n\033[2J\xff\"b", NULL);
}

static void counted(void)
{
	const size_t size = 100 * (size_t)getpagesize();
	struct perfd_counters *group;

	if (perfd_counters_open("page-faults,cycles", &group) < 0)
		abort();
	for (int i = 0; i < 3; i++) {
		PERFD_REGION_COUNTED("touch", group);
		memset(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       1, size);
	}
	perfd_counters_close(group);
}

/* The child goes on with the other arguments, after printing its pid. */
static void split(void)
{
	PERFD_REGION("across");
	int status;

	if (fork() == 0) {
		printf("%d\n", getpid());
		fflush(stdout);
		return;
	}
	wait(&status);
	exit(status != 0);
}

static void execute(void)
{
	perfd_timer_flush();
	execv("/proc/self/exe", rest - 1);
	abort();
}

static void totals(void)
{
	const struct perfd_label *label = perfd_label_get("asked", "here");
	struct perfd_totals result;

	assert(perfd_timer_totals(label, &result) == -ENOENT);
	errno = EDOM;
	pass("asked", "here");
	pass("asked", "here");
	pass("asked", "there");
	assert(errno == EDOM);
	assert(perfd_timer_totals(label, &result) == 0 && result.count == 2);
}

static void await_line(void)
{
	puts("ready");
	fflush(stdout);
	while (getchar() > '\n')
		;
}

static void linger(void)
{
	PERFD_REGION("linger");
	await_line();
}

static void nap(void)
{
	usleep(1100000);
}

static void hide(void)
{
	prctl(PR_SET_DUMPABLE, 0);
}

static void quit(void)
{
	_exit(0);
}

static const struct step {
	const char *name;
	void (*run)(void);
} steps[] = {
	{ "tick", tick },     { "nest", nest },	      { "threads", threads }, { "labels", labels },
	{ "odd", odd },	      { "counted", counted }, { "fork", split },      { "exec", execute },
	{ "totals", totals }, { "wait", await_line }, { "linger", linger },   { "nap", nap },
	{ "hide", hide },     { "quit", quit },
};

int main(int argc, char **argv)
{
	for (rest = argv + (argc > 0); *rest;) {
		const char *name = *rest++;

		for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++)
			if (strcmp(name, steps[i].name) == 0)
				steps[i].run();
	}
	return 0;
}
