/* A tap's clocks, which are its events on CPUs. tap.h explains when they run. */
#include <fcntl.h>

#include "source/tap/tap.h"

/*
 * A task's own event can miscount it by one sample. So each new task adds 100 to `credit`, each
 * sample takes 1 away, and clocks run while there is credit: while that error could come to 1%.
 */
#define SAMPLES_PER_BIRTH 100
#define CREDIT_TO_START (8 * SAMPLES_PER_BIRTH)
#define CREDIT_MAX (500 * SAMPLES_PER_BIRTH)
/* Clocks also stop once the family has made no task for this long. */
#define QUIET_NS (10 * NS_PER_S)

/* A clock is restarted at the first tick after about this many periods. */
#define PERIODS_PER_TAP_RESTART 100

/*
 * At a tap's rates, the pauses for samples can pull a loop into step with a nearby rate, so the
 * spread is wider than always-on sampling's.
 */
#define TAP_RATE_SPREAD 0.3

/* Below this, always-on sampling would take too long to find a task that no clock reaches. */
#define SCOUTING_MIN_HZ 10

/* Only the root cgroup has no cgroup.type file. */
static bool is_root_cgroup(int fd)
{
	return faccessat(fd, "cgroup.type", F_OK, 0) < 0;
}

int clocks_init(struct tap *tap, const struct tap_settings *settings)
{
	struct tap_clocks *clocks = &tap->clocks;
	int *fd = settings->n_pids > 0 ? &clocks->root_fd : &clocks->cgroup_fd;

	clocks->by_cpu = calloc(tap->live->host.n_cpus, sizeof(*clocks->by_cpu));
	if (!clocks->by_cpu)
		return -ENOMEM;
	clocks->are_wanted = settings->n_pids == 0;
	clocks->find_cgroup = settings->find_cgroup;
	clocks->context = settings->context;
	if (settings->cgroup_fd < 0)
		return clocks->are_wanted ? -EBADF : 0;

	*fd = fcntl(settings->cgroup_fd, F_DUPFD_CLOEXEC, 0);
	if (*fd < 0)
		return -errno;
	clocks->is_of_root = clocks->are_wanted && is_root_cgroup(*fd);
	return 0;
}

static void close_clocks(struct tap *tap)
{
	FOR_EACH_CPU (cpu, tap->live)
		event_set_deinit(&tap->clocks.by_cpu[cpu->number].events);
}

void clocks_deinit(struct tap *tap)
{
	if (tap->clocks.by_cpu)
		close_clocks(tap);
	free(TAKE(tap->clocks.by_cpu));
	free(TAKE(tap->clocks.scope));
	closep(&tap->clocks.cgroup_fd);
	closep(&tap->clocks.root_fd);
}

void clocks_control(struct tap *tap, unsigned long request)
{
	FOR_EACH_CPU (cpu, tap->live)
		event_set_control(&tap->clocks.by_cpu[cpu->number].events, request, 0);
}

void clocks_forget_cpu(struct tap *tap, const struct cpu *cpu)
{
	event_set_deinit(&tap->clocks.by_cpu[cpu->number].events);
	tap->clocks.by_cpu[cpu->number] = (struct tap_clock){};
}

void clocks_take_birth(struct tap *tap)
{
	tap->clocks.credit = MIN(tap->clocks.credit + SAMPLES_PER_BIRTH, CREDIT_MAX);
	tap->clocks.last_birth_ns = tap->live->intake.time_ns;
}

static bool is_within(const char *path, const char *scope)
{
	const char *rest = skip_prefix(path, scope);

	return rest && (!*rest || *rest == '/');
}

bool clocks_may_interrupt(const struct tap_clocks *clocks, const struct tap_clocks *others)
{
	return clocks->cgroup_fd < 0 || !clocks->scope || !others->scope ||
	       is_within(clocks->scope, others->scope) || is_within(others->scope, clocks->scope);
}

/* Makes `scope` the smallest cgroup that holds both the old scope and @path. The root is "". */
static void widen_scope(struct tap_clocks *clocks, const char *path)
{
	if (!clocks->scope) {
		clocks->scope = strdup(path[1] ? path : "");
		clocks->scope_is_new = clocks->scope;
	}
	while (clocks->scope && !is_within(path, clocks->scope)) {
		*strrchr(clocks->scope, '/') = '\0';
		clocks->scope_is_new = true;
	}
}

void clocks_take_founder(struct tap *tap, pid_t pid)
{
	CLEANUP(fclosep) FILE *file = NULL;
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);
	file = tap->clocks.root_fd >= 0 ? fopen(path, "re") : NULL;
	while (file && getline(&line, &capacity, file) > 0) {
		line[strcspn(line, "\n")] = '\0';
		if (skip_prefix(line, "0::/"))
			widen_scope(&tap->clocks, line + strlen("0::"));
	}
}

void clocks_take_sighting(struct tap *tap, const struct cpu *cpu, uint64_t cgroup_id)
{
	struct tap_clocks *clocks = &tap->clocks;
	CLEANUP(freep) char *path = NULL;

	clocks->by_cpu[cpu->number].is_visited = true;
	if (clocks->root_fd < 0 || !cgroup_id ||
	    EXCHANGE(clocks->last_cgroup_id, cgroup_id) == cgroup_id)
		return;
	path = clocks->find_cgroup(clocks->context, cgroup_id);
	if (path && *path == '/')
		widen_scope(clocks, path);
}

static void take_new_scope(struct tap *tap)
{
	struct tap_clocks *clocks = &tap->clocks;
	int fd = -1;

	if (*clocks->scope)
		fd = openat(clocks->root_fd, clocks->scope + 1, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	clocks->scope_is_new = false;
	if (fd >= 0 || clocks->cgroup_fd >= 0)
		close_clocks(tap);
	closep(&clocks->cgroup_fd);
	clocks->cgroup_fd = fd;
}

/* Decides from `credit` whether a tap of processes wants clocks. */
static void weigh_births(struct tap *tap, uint64_t time_ns)
{
	struct tap_clocks *clocks = &tap->clocks;
	uint64_t n_samples = tap_channel(tap)->n_samples;

	clocks->credit -= (double)(n_samples - EXCHANGE(clocks->n_samples_seen, n_samples));
	if (clocks->credit >= CREDIT_TO_START && time_ns < clocks->last_birth_ns + QUIET_NS) {
		clocks->are_wanted = true;
	} else if (clocks->credit <= 0 || time_ns >= clocks->last_birth_ns + QUIET_NS) {
		clocks->credit = 0;
		if (EXCHANGE(clocks->are_wanted, false))
			FOR_EACH_CPU (cpu, tap->live)
				clocks_forget_cpu(tap, cpu);
	}
}

/*
 * A clock without a cgroup interrupts everything on its CPU. So a CPU gets one only if the family
 * has run there, and if always-on sampling runs there too, which leaves out isolated CPUs.
 */
static bool wants_clock(const struct tap *tap, const struct cpu *cpu)
{
	const struct tap_clock *clock = &tap->clocks.by_cpu[cpu->number];

	if (!cpu_is_open(cpu) || clock->has_failed)
		return false;
	return tap->clocks.cgroup_fd >= 0 || (clock->is_visited && cpu->events.n > 0);
}

/* What makes up for the half period that a restart throws away, as draw_weight() does. */
static double restart_weight(const struct tap *tap)
{
	double n_periods = PERIODS_PER_TAP_RESTART + tap->drawn_hz * TAP_TICK_NS / 2 / NS_PER_S;

	return (n_periods + 0.5) / n_periods;
}

/* Fast and slow rates take turns, since optimizers count samples and do not weigh them. */
static struct attachment draw_clock(struct tap *tap, struct tap_clock *clock, uint64_t time_ns)
{
	struct dice *dice = &tap->live->dice;
	double interval_ns = (double)PERIODS_PER_TAP_RESTART * NS_PER_S / tap->drawn_hz;
	double offset = dice_around(dice, TAP_RATE_SPREAD / 2, 1);
	double rate_hz;

	clock->is_fast = clock->restart_ns ? !clock->is_fast : dice_toss(dice);
	clock->restart_ns = time_ns + (uint64_t)dice_around(dice, interval_ns, 0.5);
	rate_hz = tap->drawn_hz * restart_weight(tap) * (clock->is_fast ? 1 + offset : 1 - offset);
	return tap_attachment(tap, MIN(rate_hz, tap->live->host.max_sample_rate_hz),
			      tap->family.members ? ROLE_FOR_MARKED_TASKS : 0);
}

static int open_clock(struct tap *tap, const struct cpu *cpu, uint64_t time_ns)
{
	struct tap_clock *clock = &tap->clocks.by_cpu[cpu->number];
	struct event_target target = TARGET_CPU(cpu->number);
	int r;

	if (tap->clocks.cgroup_fd >= 0) {
		target.pid = tap->clocks.cgroup_fd;
		target.flags = PERF_FLAG_PID_CGROUP;
	}
	r = program_attach(tap->program, target, draw_clock(tap, clock, time_ns), &clock->events);
	if (r == 0 && !tap->paused)
		r = event_set_control(&clock->events, PERF_EVENT_IOC_ENABLE, 0);
	if (r == 0)
		return 0;
	event_set_deinit(&clock->events);

	/* The cgroup has gone, or the perf_event controller is in another hierarchy. */
	if (r == -ENOENT && tap->family.members && tap->clocks.cgroup_fd >= 0) {
		close_clocks(tap);
		closep(&tap->clocks.cgroup_fd);
	} else if (r != -EMFILE && r != -ENOMEM) {
		clock->has_failed = true;
	}
	return r == -ENODEV ? 0 : r;
}

/* A timer always runs unless it is confined to a cgroup; and the root holds even the idle task. */
static bool clocks_count_wall_time(const struct tap *tap)
{
	return program_kind(tap->program) != SOURCE_HARDWARE &&
	       (tap->clocks.cgroup_fd < 0 || tap->clocks.is_of_root);
}

/*
 * A clock that counts wall time is restarted at `restart_ns`. One that counts only while something
 * runs is restarted by samples, as draw.h says: after each PERIODS_PER_TAP_RESTART samples of the
 * tap, the clock of the CPU that took the latest.
 */
static void restart_clocks(struct tap *tap, uint64_t time_ns)
{
	const struct channel *channel = tap_channel(tap);
	struct tap_clocks *clocks = &tap->clocks;
	bool are_due = channel->last_cpu &&
		       channel->n_samples >= clocks->n_samples_at_restart + PERIODS_PER_TAP_RESTART;
	bool by_time = clocks_count_wall_time(tap);

	if (are_due)
		clocks->n_samples_at_restart = channel->n_samples;
	FOR_EACH_CPU (cpu, tap->live) {
		struct tap_clock *clock = &clocks->by_cpu[cpu->number];
		bool is_due = by_time ? time_ns >= clock->restart_ns
				      : are_due && channel->last_cpu == &cpu->activity;

		if (clock->events.n > 0 && is_due)
			event_set_restart(&clock->events, draw_clock(tap, clock, time_ns).period);
	}
}

int clocks_update(struct tap *tap, uint64_t time_ns)
{
	struct tap_clocks *clocks = &tap->clocks;
	int r = 0;

	if (tap->family.members)
		weigh_births(tap, time_ns);
	tap_channel(tap)->ns_per_unit =
		tap->ns_per_unit * (clocks->are_wanted ? restart_weight(tap) : 1);
	if (!clocks->are_wanted)
		return 0;
	if (clocks->scope_is_new)
		take_new_scope(tap);
	if (!tap->paused)
		restart_clocks(tap, time_ns);

	FOR_EACH_CPU (cpu, tap->live)
		if (r == 0 && clocks->by_cpu[cpu->number].events.n == 0 && wants_clock(tap, cpu))
			r = open_clock(tap, cpu, time_ns);
	return r;
}

bool clocks_suffice(const struct tap *tap)
{
	if (!tap->clocks.are_wanted || tap->live->frequency_hz < SCOUTING_MIN_HZ)
		return false;
	FOR_EACH_CPU (cpu, tap->live) {
		const struct tap_clock *clock = &tap->clocks.by_cpu[cpu->number];
		bool is_scouted =
			cpu->events.n > 0 && !clock->is_visited && tap->clocks.cgroup_fd < 0;

		if (cpu_is_open(cpu) && clock->events.n == 0 && !is_scouted)
			return false;
	}
	return true;
}
