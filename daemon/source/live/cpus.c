/* Keeps the events and rings in step with the settings and with the CPUs that are online. */
#include "base/log.h"
#include "source/live/live.h"

/* Up to this rate even a slow virtual machine's interrupts take 2% of a CPU. */
#define CHEAP_FREQUENCY_HZ 1000

/*
 * Where an interrupt takes this long, the CPU is emulated, and windows are slow too. Until their
 * cost has been measured, too high a rate would leave the daemon no time to lower it.
 */
#define EMULATED_INTERRUPT_NS 40000
#define EMULATED_SLOWDOWN 30

/* The event loop waits for each CPU that it interrupts. */
#define CPUS_RESTARTED_AT_ONCE 16

/* Without a hint of hotplug, CPUs are checked this rarely for having been offline. */
#define UPKEEPS_PER_CHECK 16

/* A ring holds this much of typical sampling, within these bounds. */
#define RING_SPAN_MS 250
#define INSTRUCTIONS_PER_BRANCH 4
#define USUAL_STACK_BYTES 8192
#define RING_SIZE_MIN ((size_t)256 << 10)
#define RING_SIZE_MAX ((size_t)4 << 20)

/* A fork storm can hit one CPU as hard on a small machine, which can afford larger rings. */
#define RING_SIZE_AMPLE ((size_t)512 << 10)
#define AMPLE_RINGS_TOTAL ((size_t)4 << 20)

size_t live_ring_size(const struct live *live, unsigned int frequency_hz,
		      unsigned int window_instructions)
{
	size_t n_branches =
		MAX(window_instructions / INSTRUCTIONS_PER_BRANCH, HARDWARE_BRANCHES_MAX);
	size_t sample_size = USUAL_STACK_BYTES + n_branches * sizeof(struct branch);
	size_t n_online = 0, size = RING_SIZE_MIN, wanted;

	for (size_t i = 0; i < live->host.n_cpus; i++)
		n_online += live->host.online[i];

	wanted = MAX(sample_size * frequency_hz * RING_SPAN_MS / 1000,
		     MIN(RING_SIZE_AMPLE, AMPLE_RINGS_TOTAL / MAX(n_online, 1)));
	while (size < MIN(wanted, RING_SIZE_MAX))
		size *= 2;
	return size;
}

static double interrupt_cost_ns(struct live *live, unsigned int frequency_hz)
{
	if (frequency_hz > CHEAP_FREQUENCY_HZ && live->interrupt_cost_ns == 0)
		live->interrupt_cost_ns = (double)host_interrupt_cost_ns();
	return live->interrupt_cost_ns;
}

double live_sample_cost_ns(struct live *live, unsigned int frequency_hz)
{
	return interrupt_cost_ns(live, frequency_hz) + live->window_cost_ns;
}

/* New always-on events, opened before the old ones are given up. */
struct plan {
	const struct source_settings *settings;
	const struct program *program;
	bool on_timer;
	double ns_per_unit; /* Of the PMU's event. */
	unsigned int frequency_hz;
	struct event_set *events; /* By CPU. */
	size_t n_cpus;
};

static struct plan present_plan(const struct live *live)
{
	return (struct plan){
		.settings = &live->settings,
		.program = live->program,
		.on_timer = live->recorder.state != RECORDER_HELD,
		.ns_per_unit = live->intake.meter.ns_per_unit,
		.frequency_hz = live->frequency_hz,
	};
}

static void plan_deinit(struct plan *plan)
{
	for (size_t i = 0; i < plan->n_cpus; i++)
		event_set_deinit(&plan->events[i]);
	free(plan->events);
}

static bool is_sampled(const struct live *live, const struct source_settings *settings, int cpu)
{
	return settings->isolated_cpus || !live->host.isolated[cpu];
}

static int plan_open_cpu(const struct plan *plan, struct live *live, int cpu, struct event_set *set)
{
	struct attachment attachment = { .on_timer = plan->on_timer };

	if (program_kind(plan->program) == SOURCE_HARDWARE)
		attachment.tag = ROLE_WATCHES_RECORDER;
	if (plan->on_timer)
		attachment.period = draw_timer_period_ns(&live->dice, plan->frequency_hz);
	else
		attachment.period =
			period_for(dice_around(&live->dice, plan->frequency_hz, RATE_SPREAD),
				   plan->ns_per_unit);
	return program_attach(plan->program, TARGET_CPU(cpu), attachment, set);
}

static int plan_open(struct plan *plan, struct live *live)
{
	plan->events = calloc(live->host.n_cpus, sizeof(*plan->events));
	if (!plan->events)
		return -ENOMEM;
	plan->n_cpus = live->host.n_cpus;

	for (int cpu = 0; cpu < (int)plan->n_cpus; cpu++) {
		int r;

		if (!live->host.online[cpu] || !is_sampled(live, plan->settings, cpu))
			continue;
		r = plan_open_cpu(plan, live, cpu, &plan->events[cpu]);

		/* It has just gone offline. */
		if (r < 0 && r != -ENODEV)
			return r;
	}
	return 0;
}

/* Also delivers the old events' samples, before `ns_per_unit` changes. */
static void close_old_events(struct live *live)
{
	FOR_EACH_CPU (cpu, live)
		event_set_deinit(&cpu->events);
	if (live->program)
		live_deliver(live);
}

static size_t count_restart_groups(const struct live *live)
{
	return howmany(MAX(live_count_sampled(live), 1), CPUS_RESTARTED_AT_ONCE);
}

static void schedule_restart(struct live *live)
{
	uint64_t interval_ns = draw_interval_ns(&live->dice, live->frequency_hz);

	sd_event_source_set_time_relative(live->restart_timer,
					  interval_ns / count_restart_groups(live) / NS_PER_US);
}

static void plan_start(struct plan *plan, struct live *live)
{
	live->frequency_hz = plan->frequency_hz;
	live->intake.meter.ns_per_unit = plan->ns_per_unit;
	live->intake.channels[0].ns_per_unit =
		plan->on_timer ? draw_weight(plan->frequency_hz) : plan->ns_per_unit;
	FOR_EACH_CPU (cpu, live)
		if (cpu_is_open(cpu))
			cpu_start_sampling(cpu, &plan->events[cpu->number]);
	sharing_restart_meter(live);
	schedule_restart(live);
}

int live_set_frequency(struct live *live, unsigned int frequency_hz)
{
	CLEANUP(plan_deinit) struct plan plan = present_plan(live);
	int r;

	plan.frequency_hz = frequency_hz;
	r = plan_open(&plan, live);
	if (r < 0)
		return r;
	close_old_events(live);
	plan_start(&plan, live);
	return 0;
}

int live_reopen(struct live *live)
{
	return live_set_frequency(live, live->frequency_hz);
}

/* The PMU's event is replaced: on POWER, a new period would make it take a sample at once. */
static void restart_clock(struct live *live, struct cpu *cpu)
{
	CLEANUP(event_set_deinit) struct event_set events = {};
	struct plan plan = present_plan(live);

	if (plan.on_timer)
		event_set_restart(&cpu->events,
				  draw_timer_period_ns(&live->dice, live->frequency_hz));
	else if (cpu->activity.n_since_start >= PERIODS_PER_RESTART &&
		 plan_open_cpu(&plan, live, cpu->number, &events) == 0)
		cpu_start_sampling(cpu, &events);
}

void live_restart_clocks(struct live *live)
{
	size_t n_groups = count_restart_groups(live), index = 0;

	live->restart_group = (live->restart_group + 1) % n_groups;
	FOR_EACH_CPU (cpu, live)
		if (cpu->events.n > 0 && index++ % n_groups == live->restart_group)
			restart_clock(live, cpu);
	schedule_restart(live);
}

unsigned int live_count_sampled(const struct live *live)
{
	unsigned int n = 0;

	FOR_EACH_CPU (cpu, live)
		n += cpu->events.n > 0;
	return n;
}

/* An isolated CPU has a ring too, for the mappings that its threads make. */
static int resize_rings(struct live *live, size_t size)
{
	bool replaced = false;
	int r = 0;

	FOR_EACH_CPU (cpu, live) {
		if (!live->host.online[cpu->number] || cpu->rings[0].size == size)
			continue;
		if (cpu_is_open(cpu)) {
			event_set_control(&cpu->events, PERF_EVENT_IOC_DISABLE, 0);
			live_deliver(live);
			replaced = true;
		}
		r = cpu_open_ring(cpu, false, size);
		event_set_control(&cpu->events, PERF_EVENT_IOC_ENABLE, 0);
		r = r == -ENODEV ? 0 : r;
		if (r < 0)
			break;
	}
	if (replaced)
		live->intake.sink.lost(live->intake.sink.context);
	if (r == 0)
		live->ring_size = size;
	return r;
}

static bool need_other_program(const struct source_settings *a, const struct source_settings *b)
{
	return a->kind != b->kind || a->window_instructions != b->window_instructions ||
	       a->kernel_branches != b->kernel_branches || a->stacks != b->stacks;
}

static double assumed_window_cost_ns(const struct live *live, const struct program *program,
				     const struct source_settings *settings)
{
	if (program_kind(program) != SOURCE_SOFTWARE)
		return 0;
	return (double)settings->window_instructions * ASSUMED_NS_PER_INSTRUCTION *
	       (live->interrupt_cost_ns > EMULATED_INTERRUPT_NS ? EMULATED_SLOWDOWN : 1);
}

static void adopt_program(struct live *live, struct program *program,
			  const struct source_settings *settings)
{
	program_unref(EXCHANGE(live->program, program_ref(program)));
	live->window_cost_ns = assumed_window_cost_ns(live, program, settings);
	live->intake.kernel_branches = settings->kernel_branches;
	live->intake.n_empty_stacks = 0;
}

static int apply(struct live *live, const struct source_settings *settings, struct program *program,
		 const struct recorder *recorder)
{
	unsigned int wanted_hz = MIN(settings->frequency_hz, live_max_frequency_hz(live));
	bool is_new = program != live->program;
	bool is_metered = live->program && program_kind(live->program) == SOURCE_HARDWARE;
	double interrupt_ns = interrupt_cost_ns(live, wanted_hz);
	double cost_ns = interrupt_ns + (is_new ? assumed_window_cost_ns(live, program, settings)
						: live->window_cost_ns);
	CLEANUP(plan_deinit)
	struct plan plan = {
		.settings = settings,
		.program = program,
		.on_timer = recorder->state != RECORDER_HELD,
		.ns_per_unit =
			is_metered ? live->intake.meter.ns_per_unit : recorder->pmu.ns_per_unit,
		.frequency_hz = pace_limit(wanted_hz, cost_ns, live_duty_limit(live)),
	};
	int r = plan_open(&plan, live);

	if (r < 0)
		return log_failure(r, "cannot open the sampling events: %s%s", strerror(-r),
				   remedy_for(r));

	r = resize_rings(
		live, live_ring_size(live, settings->frequency_hz, settings->window_instructions));
	if (r < 0)
		return log_failure(r, "cannot map the rings for samples: %s%s", strerror(-r),
				   r == -EPERM ? "; give perfd CAP_IPC_LOCK, or raise its limit on "
						 "locked memory"
					       : remedy_for(r));

	close_old_events(live);
	if (is_new)
		adopt_program(live, program, settings);
	live->settings = *settings;
	live->recorder = *recorder;
	plan_start(&plan, live);
	return 0;
}

int live_change_program(struct live *live, const struct source_settings *settings,
			const struct recorder *recorder)
{
	CLEANUP(program_unrefp) struct program *program = NULL;
	bool has_hardware = recorder->state != RECORDER_UNUSED && !recorder->fault;

	return program_new(settings, &live->maps, has_hardware ? &recorder->pmu : NULL, &program)
		       ?: apply(live, settings, program, recorder);
}

int live_configure(struct live *live, const struct source_settings *settings)
{
	struct recorder recorder = live->recorder;
	bool has_given_up = recorder.state == RECORDER_LOST && recorder.fault;

	if (live->program && !has_given_up && !need_other_program(settings, &live->settings))
		return apply(live, settings, live->program, &recorder);
	return sharing_choose(live, settings, &recorder)
		       ?: live_change_program(live, settings, &recorder);
}

static int open_cpu(struct live *live, struct cpu *cpu)
{
	CLEANUP(event_set_deinit) struct event_set events = {};
	struct plan plan = present_plan(live);
	int r = 0;

	if (is_sampled(live, &live->settings, cpu->number))
		r = plan_open_cpu(&plan, live, cpu->number, &events);
	if (r >= 0)
		r = cpu_open_ring(cpu, false, live->ring_size);
	if (r < 0)
		return r;

	cpu_start_sampling(cpu, &events);
	taps_add_cpu(live, cpu);
	return 0;
}

static bool cpu_has_gone(struct live *live, struct cpu *cpu, bool may_ask)
{
	return !live->host.online[cpu->number] || cpu->hung_up || (may_ask && cpu_is_dead(cpu));
}

/* Returns whether the CPU has been opened. A failure is tried again at every call. */
static bool cpu_has_come(struct live *live, struct cpu *cpu)
{
	int r;

	if (cpu_is_open(cpu) || !live->host.online[cpu->number])
		return false;

	r = open_cpu(live, cpu);
	if (r == 0)
		log_info("CPU %d is online", cpu->number);
	else if (r != cpu->last_error && r != -ENODEV)
		log_warning("cannot sample CPU %d: %s%s", cpu->number, strerror(-r), remedy_for(r));
	cpu->last_error = r;
	return r == 0;
}

static bool is_time_to_ask(struct live *live)
{
	if (EXCHANGE(live->n_hotplug_hints, live->host.n_hotplug_hints) !=
	    live->host.n_hotplug_hints)
		live->n_upkeeps_since_hint = 0;
	return live->n_upkeeps_since_hint++ % UPKEEPS_PER_CHECK == 0;
}

void live_follow_cpus(struct live *live)
{
	bool gone = false, come = false, may_ask = is_time_to_ask(live);

	FOR_EACH_CPU (cpu, live) {
		if (cpu_is_open(cpu) && cpu_has_gone(live, cpu, may_ask)) {
			log_info("CPU %d went offline", cpu->number);
			live_deliver(live);
			cpu_close(cpu);
			gone = true;
		}
		come |= cpu_has_come(live, cpu);
	}

	/* The new CPU has had no ring, so records of its mappings and tasks are missing. */
	if (come)
		live->intake.sink.lost(live->intake.sink.context);
	if (gone || come)
		sharing_restart_meter(live);
}
