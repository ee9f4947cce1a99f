#include "source/tap/tap.h"

#include <utlist.h>

/* Later taps share the rings that the first one opens, so those suit at least this rate. */
#define TAP_TYPICAL_HZ 4999

/*
 * An inherited event cannot be restarted. So its rate is drawn once, between 1% and 3% to either
 * side of the wanted one, which no job then keeps step with except by chance.
 */
#define OFFSET_MEAN 0.02
#define OFFSET_SPREAD 0.5

/*
 * The most that the taps on one process may together cost while it runs. Far above this, the timers
 * fall due faster than their samples are taken. hrtimer_interrupt() then declares a hang and holds
 * back every timer of the CPU, and so few samples come that pace_settle() sees no overspending.
 */
#define CROWD_DUTY_MAX 0.45

/*
 * Many cheap taps can meet such hangs below that duty too. So a tap that shares its process counts
 * as throttled if it has under this share of the samples that are due, less a few for the periods
 * that its threads have only begun.
 */
#define DELIVERED_SHARE_MIN 0.95
#define DELIVERED_SLACK 50

/* Reading an event interrupts its CPU, so taps with more threads are not checked. */
#define CHECKED_THREADS_MAX 64

DEFINE_CLEANUP(struct tap *, tap_free)

bool taps_use_hardware(const struct live *live)
{
	const struct tap *tap;

	DL_FOREACH (live->taps, tap)
		if (program_kind(tap->program) == SOURCE_HARDWARE)
			return true;
	return false;
}

/*
 * Uses always-on sampling's program. But if another tap or tool has the branch recorder, and the
 * source is `auto`, it loads the software program instead.
 */
static int choose_program(struct live *live, struct program **ret)
{
	CLEANUP(program_unrefp) struct program *other = NULL;
	bool is_hardware = program_kind(live->program) == SOURCE_HARDWARE;
	bool is_taken = is_hardware && live->recorder.pmu.is_exclusive && taps_use_hardware(live);

	if (is_hardware && live->settings.kind == SOURCE_AUTO &&
	    (is_taken || recorder_is_contested(&live->recorder)) &&
	    program_new(&live->settings, &live->maps, NULL, &other) == 0 &&
	    program_kind(other) == SOURCE_SOFTWARE)
		*ret = TAKE(other);
	else if (!is_taken)
		*ret = program_ref(live->program);
	else
		return -EBUSY;
	return 0;
}

/*
 * Channels are handed out round robin, so that a freed tap's last samples are delivered long before
 * its channel is reused. Returns -EUSERS if all are taken.
 */
static int claim_channel(struct live *live, struct tap *tap, uint32_t recording)
{
	bool is_hardware = program_kind(tap->program) == SOURCE_HARDWARE;
	const struct tap *holder;
	size_t n_taps;

	DL_COUNT(live->taps, holder, n_taps);
	if (n_taps == N_CHANNELS - 1)
		return -EUSERS;
	do {
		live->last_channel = live->last_channel % (N_CHANNELS - 1) + 1;
		DL_SEARCH_SCALAR(live->taps, holder, channel, live->last_channel);
	} while (holder);

	tap->live = live;
	tap->channel = live->last_channel;
	tap->n_lost_before = live->maps.n_lost[tap->channel];
	DL_APPEND(live->taps, tap);
	tap->ns_per_unit = is_hardware ? live->intake.meter.ns_per_unit : 1;
	*tap_channel(tap) = (struct channel){
		.recording = recording,
		.family = &tap->family,
		.ns_per_unit = tap->ns_per_unit,
	};
	return 0;
}

/*
 * `window_cost_ns` was measured on other programs, and the target may cost more, so this assumes at
 * least ASSUMED_NS_PER_INSTRUCTION. That also makes successive recordings get the same rate.
 */
static double expected_window_ns(const struct tap *tap, unsigned int window)
{
	const struct live *live = tap->live;

	if (program_kind(tap->program) != SOURCE_SOFTWARE)
		return live->window_cost_ns;
	return window * MAX(live->window_cost_ns / live->settings.window_instructions,
			    ASSUMED_NS_PER_INSTRUCTION);
}

static void choose_rate(struct tap *tap, unsigned int asked_hz, unsigned int window)
{
	struct live *live = tap->live;
	double interrupt_ns = live_sample_cost_ns(live, asked_hz) - live->window_cost_ns;
	double always_on_ns =
		interrupt_ns + expected_window_ns(tap, live->settings.window_instructions);
	double always_on =
		MIN(live->frequency_hz * always_on_ns / NS_PER_S, DUTY_LIMIT_BESIDE_TAPS);
	double cost_ns = interrupt_ns + expected_window_ns(tap, window);
	double offset = dice_around(&live->dice, OFFSET_MEAN, OFFSET_SPREAD);

	tap->frequency_hz = pace_limit(MIN(asked_hz, live_max_frequency_hz(live)), cost_ns,
				       DUTY_LIMIT - always_on);
	tap->throttled = tap->frequency_hz < asked_hz;
	tap->drawn_hz = tap->frequency_hz * (dice_toss(&live->dice) ? 1 - offset : 1 + offset);
	tap->ring_size = live_ring_size(live, MAX(tap->frequency_hz, TAP_TYPICAL_HZ), window);
}

/* A CPU keeps the ring that it has, which other taps may be filling. */
static int open_ring(const struct tap *tap, struct cpu *cpu)
{
	int r = cpu->rings[true].control ? 0 : cpu_open_ring(cpu, true, tap->ring_size);

	return r == -ENODEV ? 0 : r;
}

/* Enables the events in the family's threads, unless the tap is paused or its clocks suffice. */
static int switch_threads(struct tap *tap)
{
	bool should_sample = !tap->paused && !clocks_suffice(tap);

	if (should_sample == EXCHANGE(tap->threads_sample, should_sample))
		return 0;
	return event_set_control(&tap->family.events,
				 should_sample ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static int start(struct tap *tap, const struct tap_settings *settings)
{
	struct live *live = tap->live;
	int r = clocks_init(tap, settings);

	FOR_EACH_CPU (cpu, live)
		if (r >= 0 && cpu_is_open(cpu))
			r = open_ring(tap, cpu);
	if (r >= 0 && settings->n_pids > 0)
		r = family_attach(&tap->family, settings, tap->program,
				  tap_attachment(tap, tap->drawn_hz, ROLE_IN_THREAD));
	if (r < 0)
		return r;
	for (size_t i = 0; i < tap->family.founders.n; i++)
		clocks_take_founder(tap, tap->family.founders.items[i]);

	/*
	 * If the branch recorder serves only one event, always-on sampling now lends it to the tap.
	 */
	sharing_watch(live, false, now_ns(CLOCK_MONOTONIC));
	live_schedule_tick(live);
	return clocks_update(tap, now_ns(CLOCK_MONOTONIC)) ?: switch_threads(tap);
}

int live_tap_new(struct live *live, const struct tap_settings *settings, struct tap **ret)
{
	CLEANUP(tap_freep) struct tap *tap = calloc(1, sizeof(*tap));
	int r;

	if (!tap)
		return -ENOMEM;
	tap->clocks.cgroup_fd = tap->clocks.root_fd = -1;
	if (settings->frequency_hz == 0 || settings->window_instructions > WINDOW_INSTRUCTIONS_MAX)
		return -EINVAL;

	r = choose_program(live, &tap->program) ?: claim_channel(live, tap, settings->id);
	if (r < 0)
		return r;
	tap->tag = EVENT_TAG(tap->channel, settings->window_instructions);
	choose_rate(tap, settings->frequency_hz,
		    settings->window_instructions ?: live->settings.window_instructions);
	r = start(tap, settings);
	if (r < 0)
		return r;

	*ret = TAKE(tap);
	return 0;
}

static void tap_stop(struct tap *tap)
{
	if (!tap->live)
		return;
	clocks_deinit(tap);
	family_deinit(&tap->family);
	tap_channel(tap)->family = NULL;
	DL_DELETE(tap->live->taps, tap);
	tap->live = NULL;
}

void tap_free(struct tap *tap)
{
	if (!tap)
		return;
	tap_stop(tap);
	program_unref(tap->program);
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

/*
 * The rate of interrupts whose samples BPF drops: those of the tap's thread events while its clocks
 * run, and those of other taps' clocks that reach its tasks.
 */
static double wasted_interrupts_hz(const struct tap *tap)
{
	const struct tap *other;
	double sum_hz = 0;

	DL_FOREACH (tap->live->taps, other) {
		if (!other->family.members || !other->clocks.are_wanted || other->paused)
			continue;
		if (other == tap ? tap->threads_sample
				 : clocks_may_interrupt(&other->clocks, &tap->clocks))
			sum_hz += other->drawn_hz;
	}
	return sum_hz;
}

/* What all sampling has cost, since the last tick, on the CPU that took the tap's latest sample. */
static double estimate_busy_ns(const struct tap *tap, uint64_t elapsed_ns)
{
	const struct live *live = tap->live;
	const struct cpu_activity *cpu = tap_channel(tap)->last_cpu;
	double duty =
		live->frequency_hz * (live->window_cost_ns + live->interrupt_cost_ns) / NS_PER_S;
	double busy_ns;

	duty = MIN(duty, DUTY_LIMIT_BESIDE_TAPS) +
	       wasted_interrupts_hz(tap) * live->interrupt_cost_ns / NS_PER_S;
	busy_ns = duty * (double)elapsed_ns;
	if (cpu)
		busy_ns += (double)cpu->tap_load.busy_ns +
			   (double)cpu->tap_load.n_samples * live->interrupt_cost_ns;
	return busy_ns;
}

/*
 * The kernel reports throttling only to events with a ring, which a tap's lack. So this infers it:
 * the rate is above kernel.perf_event_max_sample_rate, or another tool has the branch recorder.
 */
static bool is_held_down_by_kernel(const struct tap *tap)
{
	return tap->drawn_hz > tap->live->host.max_sample_rate_hz ||
	       (program_kind(tap->program) == SOURCE_HARDWARE &&
		recorder_is_contested(&tap->live->recorder));
}

/* The share of a CPU that the tap costs while its target runs, if no sample is missed. */
static double full_duty(const struct tap *tap)
{
	double program_ns = (double)tap->load.busy_ns / (double)MAX(tap->load.n_samples, 1);

	return tap->drawn_hz * (program_ns + tap->live->interrupt_cost_ns) / NS_PER_S;
}

/* Whether the running taps that are earlier in the list leave it no room on its process. */
static bool is_crowded_out(const struct tap *tap)
{
	double others_duty = 0;

	for (const struct tap *other = tap->live->taps; other != tap; other = other->next)
		if (!other->paused && tap->last_pid > 0 && other->last_pid == tap->last_pid)
			others_duty += full_duty(other);
	return others_duty > 0 && others_duty + full_duty(tap) > CROWD_DUTY_MAX;
}

static bool shares_process(const struct tap *tap)
{
	const struct tap *other;

	DL_FOREACH (tap->live->taps, other)
		if (other != tap && tap->last_pid > 0 && other->last_pid == tap->last_pid)
			return true;
	return false;
}

/*
 * A timer event counts its thread's CPU time. The samples are compared with what was due at the
 * last tick, since newer ones may still be in the rings.
 */
static bool falls_short(struct tap *tap)
{
	const struct event_set *events = &tap->family.events;
	double n_seen = (double)(tap->load.n_samples + tap_lost_samples(tap));
	double n_new = n_seen - EXCHANGE(tap->n_seen, n_seen);
	uint64_t cpu_ns = 0;

	/* While clocks replace the threads' events, those count no time. */
	if (!tap->threads_sample)
		tap->n_unchecked += n_new;
	if (program_kind(tap->program) == SOURCE_HARDWARE || tap->clocks.are_wanted ||
	    events->n > CHECKED_THREADS_MAX || !shares_process(tap))
		return false;
	for (size_t i = 0; i < events->n; i++)
		cpu_ns += event_read(events->fds[i]).count;
	return n_seen - tap->n_unchecked + DELIVERED_SLACK <
	       DELIVERED_SHARE_MIN *
		       EXCHANGE(tap->n_due, tap->drawn_hz * (double)cpu_ns / NS_PER_S);
}

static void tap_govern(struct tap *tap, uint64_t elapsed_ns)
{
	bool pause;

	tap->is_in_debt = pace_settle(&tap->debt_ns, tap->is_in_debt,
				      estimate_busy_ns(tap, elapsed_ns), elapsed_ns);
	pause = tap->is_in_debt || is_crowded_out(tap);
	if (pause != EXCHANGE(tap->paused, pause))
		clocks_control(tap, pause ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE);
	tap->throttled = tap->throttled || pause || is_held_down_by_kernel(tap) || falls_short(tap);

	/* A tap of processes still has its threads' events if a clock cannot be opened. */
	if (clocks_update(tap, tap->live->intake.time_ns) < 0 && !tap->family.members)
		tap->throttled = true;
	switch_threads(tap);
	tap_channel(tap)->last_cpu = NULL;
}

/* So that the taps which crowd each other out take turns. */
static void move_first_tap_to_end(struct live *live)
{
	struct tap *first = live->taps;

	if (!first || !first->next)
		return;
	DL_DELETE(live->taps, first);
	DL_APPEND(live->taps, first);
}

void taps_govern(struct live *live, uint64_t elapsed_ns)
{
	struct tap *tap;

	move_first_tap_to_end(live);
	DL_FOREACH (live->taps, tap)
		tap_govern(tap, elapsed_ns);

	FOR_EACH_CPU (cpu, live) {
		struct ring *ring = &cpu->rings[true];

		cpu->activity.tap_load = (struct load){};
		if (!live->taps && ring->control && ring_look(ring) == 0)
			cpu_close_ring(cpu, true);
	}
}

void taps_take_record(struct cpu *cpu, const struct perf_event_header *record)
{
	const struct ring_sample *sample = (const void *)record;
	const struct {
		struct perf_event_header header;
		pid_t pid;
		pid_t parent; /* Of a fork. */
	} *task = (const void *)record;
	struct tap *tap;

	DL_FOREACH (((struct live *)cpu->context)->taps, tap) {
		switch (record->type) {
		case PERF_RECORD_FORK:
			if (family_take_fork(&tap->family, task->pid, task->parent)) {
				clocks_take_birth(tap);
				clocks_take_sighting(tap, cpu, 0);
			}
			break;
		case PERF_RECORD_COMM:
		case PERF_RECORD_EXIT:
			if (family_has(&tap->family, task->pid))
				clocks_take_sighting(tap, cpu, 0);
			break;
		case PERF_RECORD_SAMPLE:
			if (sample->record.channel == tap->channel) {
				load_add(&tap->load, sample->record.busy_ns);
				tap->last_pid = task->pid;
			}
			if (family_has(&tap->family, task->pid))
				clocks_take_sighting(tap, cpu, sample->record.stamp.cgroup_id);
			break;
		default:
			return;
		}
	}
}

void taps_add_cpu(struct live *live, struct cpu *cpu)
{
	struct tap *tap;

	DL_FOREACH (live->taps, tap) {
		open_ring(tap, cpu);
		clocks_forget_cpu(tap, cpu);
	}
}

void taps_orphan(struct live *live)
{
	while (live->taps)
		tap_stop(live->taps);
}
