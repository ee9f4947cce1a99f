/*
 * Taps: sampling of one process or cgroup through events of its own.
 *
 * The events tick only while their target runs, and write to rings of their own, so a tap neither
 * interrupts other processes nor crowds out their samples.
 */
#include <dirent.h>
#include <fcntl.h>

#include "source/live/live.h"

/* Each thread takes a descriptor. */
#define THREADS_MAX 16384

#define ATTACH_ATTEMPTS 4

/* The first tap sizes the rings for all that join it. */
#define TAP_TYPICAL_HZ 4999

struct tap {
	struct live *live; /* NULL once the sampler has gone. */
	unsigned int channel;
	unsigned int tag;
	unsigned int frequency_hz;
	uint64_t period;
	size_t ring_size;
	int cgroup_fd;
	struct event_set events;
	uint64_t n_lost_before; /* By earlier users of the channel. */
	double debt_ns;
	bool paused;
	bool throttled;
};

DEFINE_CLEANUP(struct tap *, tap_free)

struct threads {
	pid_t *tids;
	size_t n;
	size_t capacity;
};

static void threads_deinit(struct threads *threads)
{
	free(threads->tids);
}

static int compare_tids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

static int threads_list(struct threads *threads, pid_t pid)
{
	CLEANUP(closedirp) DIR *folder = NULL;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	folder = opendir(path);
	if (!folder)
		return errno == ENOENT ? -ESRCH : -errno;

	threads->n = 0;
	for (struct dirent *entry; (entry = readdir(folder));) {
		uint64_t tid;

		if (parse_number(entry->d_name, 1, INT32_MAX, &tid) < 0)
			continue;
		if (threads->n == THREADS_MAX)
			return -EMFILE;
		if (RESERVE(threads->tids, threads->capacity, threads->n + 1) < 0)
			return -ENOMEM;
		threads->tids[threads->n++] = (pid_t)tid;
	}
	if (threads->n == 0)
		return -ESRCH;
	qsort(threads->tids, threads->n, sizeof(pid_t), compare_tids);
	return 0;
}

static bool threads_include(const struct threads *all, const struct threads *some)
{
	for (size_t i = 0; i < some->n; i++)
		if (!all->tids ||
		    !bsearch(&some->tids[i], all->tids, all->n, sizeof(pid_t), compare_tids))
			return false;
	return true;
}

static int attach_threads(struct tap *tap, const struct threads *threads)
{
	for (size_t i = 0; i < threads->n; i++) {
		int r = program_attach(tap->live->program, TARGET_THREAD(threads->tids[i]),
				       tap->period, tap->tag, &tap->events);

		if (r < 0 && r != -ESRCH)
			return r;
	}
	return tap->events.n > 0 ? 0 : -ESRCH;
}

/*
 * A thread that is born meanwhile may or may not have inherited an event. Giving it one could
 * sample it twice, so all starts again. In a process that keeps making threads, the newest may be
 * missed.
 */
static int attach_process(struct tap *tap, pid_t pid)
{
	CLEANUP(threads_deinit) struct threads before = {};
	CLEANUP(threads_deinit) struct threads after = {};
	int r = threads_list(&before, pid);

	for (int attempt = 0; r >= 0 && attempt < ATTACH_ATTEMPTS; attempt++) {
		event_set_deinit(&tap->events);
		r = attach_threads(tap, &before);
		if (r < 0 || threads_list(&after, pid) < 0 || threads_include(&before, &after))
			break;
		before = EXCHANGE(after, before);
	}
	return r;
}

/* A CPU keeps the ring that it has, which other taps may be filling. */
static int cover_cpu(struct tap *tap, struct cpu *cpu)
{
	struct event_target target = { tap->cgroup_fd, cpu->number, PERF_FLAG_PID_CGROUP };
	int r = 0;

	if (!cpu->rings[true].control)
		r = cpu_open_ring(cpu, true, tap->ring_size);
	if (r >= 0 && tap->cgroup_fd >= 0)
		r = program_attach(tap->live->program, target, tap->period, tap->tag, &tap->events);
	return r == -ENODEV ? 0 : r;
}

/*
 * In turn, so that the last samples of a freed tap are delivered long before its channel is
 * reused.
 */
static int claim_channel(struct live *live, struct tap *tap, uint32_t recording)
{
	if (live->n_taps == N_CHANNELS - 1)
		return -EBUSY;
	do
		live->last_channel = live->last_channel % (N_CHANNELS - 1) + 1;
	while (live->taps[live->last_channel]);

	tap->live = live;
	tap->channel = live->last_channel;
	tap->n_lost_before = live->maps.n_lost[tap->channel];
	live->taps[tap->channel] = tap;
	live->n_taps++;
	live->intake.channels[tap->channel] = (struct channel){
		.recording = recording,
		.ns_per_unit = live->intake.meter.ns_per_unit,
	};
	return 0;
}

static void choose_rate(struct tap *tap, unsigned int asked_hz, unsigned int window)
{
	struct live *live = tap->live;
	double cost_ns = live_sample_cost_ns(live, asked_hz);
	double always_on = MIN(live->frequency_hz * cost_ns / NS_PER_S, DUTY_LIMIT_BESIDE_TAPS);

	cost_ns += live->window_cost_ns * ((double)window / live->settings.window_instructions - 1);
	tap->frequency_hz = pace_limit(MIN(asked_hz, live->host.max_sample_rate_hz), cost_ns,
				       DUTY_LIMIT - always_on);
	tap->throttled = tap->frequency_hz < asked_hz;
	tap->period = period_for(tap->frequency_hz, live->intake.meter.ns_per_unit);
	tap->ring_size = live_ring_size(live, MAX(tap->frequency_hz, TAP_TYPICAL_HZ), window);
}

int live_tap_new(struct live *live, const struct tap_settings *settings, struct tap **ret)
{
	CLEANUP(tap_freep) struct tap *tap = calloc(1, sizeof(*tap));
	int r;

	if (!tap)
		return -ENOMEM;
	tap->cgroup_fd = -1;
	if (settings->frequency_hz == 0 || settings->pid < 0 ||
	    settings->window_instructions > WINDOW_INSTRUCTIONS_MAX)
		return -EINVAL;
	if (settings->pid == 0) {
		tap->cgroup_fd = fcntl(settings->cgroup_fd, F_DUPFD_CLOEXEC, 0);
		if (tap->cgroup_fd < 0)
			return -errno;
	}

	r = claim_channel(live, tap, settings->id);
	if (r < 0)
		return r;
	tap->tag = EVENT_TAG(tap->channel, settings->window_instructions);
	choose_rate(tap, settings->frequency_hz,
		    settings->window_instructions ?: live->settings.window_instructions);

	FOR_EACH_CPU (cpu, live)
		if (r >= 0 && cpu_is_open(cpu))
			r = cover_cpu(tap, cpu);
	if (r >= 0 && settings->pid > 0)
		r = attach_process(tap, settings->pid);
	if (r >= 0)
		r = event_set_control(&tap->events, PERF_EVENT_IOC_ENABLE, 0);
	if (r < 0)
		return r;

	*ret = TAKE(tap);
	return 0;
}

static void tap_stop(struct tap *tap)
{
	event_set_deinit(&tap->events);
	closep(&tap->cgroup_fd);
	if (!tap->live)
		return;
	tap->live->taps[tap->channel] = NULL;
	tap->live->n_taps--;
	tap->live = NULL;
}

void tap_free(struct tap *tap)
{
	if (!tap)
		return;
	tap_stop(tap);
	free(tap);
}

uint64_t tap_lost_samples(const struct tap *tap)
{
	return tap->live ? tap->live->maps.n_lost[tap->channel] - tap->n_lost_before : 0;
}

unsigned int tap_frequency_hz(const struct tap *tap)
{
	return tap->frequency_hz;
}

bool tap_throttled(const struct tap *tap)
{
	return tap->throttled;
}

/* Goes by the CPU on which the tap was last seen, with all else that samples there. */
static void tap_govern(struct tap *tap, uint64_t elapsed_ns)
{
	struct live *live = tap->live;
	const struct cpu_activity *cpu = TAKE(live->intake.channels[tap->channel].last_cpu);
	double busy_ns = live->frequency_hz * (live->window_cost_ns + live->interrupt_cost_ns) *
			 (double)elapsed_ns / NS_PER_S;
	bool pause;

	busy_ns = MIN(busy_ns, DUTY_LIMIT_BESIDE_TAPS * (double)elapsed_ns);
	if (cpu)
		busy_ns += (double)cpu->tap_load.busy_ns +
			   (double)cpu->tap_load.n_samples * live->interrupt_cost_ns;

	pause = pace_settle(&tap->debt_ns, busy_ns, elapsed_ns);
	if (pause != EXCHANGE(tap->paused, pause))
		event_set_control(&tap->events,
				  pause ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
	tap->throttled |= pause;
}

void taps_govern(struct live *live, uint64_t elapsed_ns)
{
	for (size_t i = 0; live->n_taps > 0 && i < N_CHANNELS; i++)
		if (live->taps[i])
			tap_govern(live->taps[i], elapsed_ns);

	FOR_EACH_CPU (cpu, live) {
		struct ring *ring = &cpu->rings[true];

		cpu->activity.tap_load = (struct load){};
		if (live->n_taps == 0 && ring->control && ring_look(ring) == 0)
			cpu_close_ring(cpu, true);
	}
}

void taps_add_cpu(struct live *live, struct cpu *cpu)
{
	for (size_t i = 0; i < N_CHANNELS; i++) {
		struct tap *tap = live->taps[i];

		if (tap && cover_cpu(tap, cpu) == 0 && !tap->paused)
			event_set_control(&tap->events, PERF_EVENT_IOC_ENABLE, 0);
	}
}

void taps_orphan(struct live *live)
{
	for (size_t i = 0; i < N_CHANNELS; i++)
		if (live->taps[i])
			tap_stop(live->taps[i]);
}
