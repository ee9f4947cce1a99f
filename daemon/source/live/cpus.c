/* Keeps the events and rings in step with the settings and with the CPUs that are online. */
#include "base/log.h"
#include "source/live/live.h"

/* Up to this rate even a slow virtual machine's interrupts take 2% of a CPU. */
#define CHEAP_FREQUENCY_HZ 1000

/* Until windows have been timed. */
#define ASSUMED_NS_PER_INSTRUCTION 80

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

/* New always-on events for every CPU, opened before the old ones are given up. */
struct plan {
	const struct source_settings *settings;
	const struct program *program;
	unsigned int frequency_hz;
	uint64_t period;
	struct event_set *events;
	size_t n_cpus;
};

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

static int plan_open(struct plan *plan, const struct live *live)
{
	plan->events = calloc(live->host.n_cpus, sizeof(*plan->events));
	if (!plan->events)
		return -ENOMEM;
	plan->n_cpus = live->host.n_cpus;

	for (int cpu = 0; cpu < (int)plan->n_cpus; cpu++) {
		int r;

		if (!live->host.online[cpu] || !is_sampled(live, plan->settings, cpu))
			continue;
		r = program_attach(plan->program, TARGET_CPU(cpu), plan->period, 0,
				   &plan->events[cpu]);

		/* It has just gone offline. */
		if (r < 0 && r != -ENODEV)
			return r;
	}
	return 0;
}

static void plan_start(struct plan *plan, struct live *live)
{
	live->frequency_hz = plan->frequency_hz;
	live->period = plan->period;
	FOR_EACH_CPU (cpu, live)
		if (cpu_is_open(cpu))
			cpu_start_sampling(cpu, &plan->events[cpu->number]);
}

int live_set_frequency(struct live *live, unsigned int frequency_hz)
{
	/* PERF_EVENT_IOC_PERIOD would leave a cpu-clock's samples saying the old period. */
	CLEANUP(plan_deinit)
	struct plan plan = {
		.settings = &live->settings,
		.program = live->program,
		.frequency_hz = frequency_hz,
		.period = period_for(frequency_hz, live->intake.meter.ns_per_unit),
	};
	int r = plan_open(&plan, live);

	if (r < 0)
		return r;
	plan_start(&plan, live);
	return 0;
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

static double assumed_window_cost_ns(const struct program *program,
				     const struct source_settings *settings)
{
	if (program_kind(program) != SOURCE_SOFTWARE)
		return 0;
	return (double)settings->window_instructions * ASSUMED_NS_PER_INSTRUCTION;
}

/* Samples of the old program are delivered first, while their period's unit is still known. */
static void adopt_program(struct live *live, struct program *program,
			  const struct source_settings *settings)
{
	if (live->program) {
		FOR_EACH_CPU (cpu, live)
			event_set_deinit(&cpu->events);
		live_deliver(live);
	}

	program_free(EXCHANGE(live->program, program));
	live->window_cost_ns = assumed_window_cost_ns(program, settings);
	live->intake.kernel_branches = settings->kernel_branches;
	live->intake.n_empty_stacks = 0;
	live->intake.meter.ns_per_unit = program_ns_per_unit(program);
	live->intake.channels[0].ns_per_unit = program_ns_per_unit(program);
}

/* The busy time of another set of CPUs cannot be compared with the last reading. */
static void restart_meter(struct live *live)
{
	uint64_t busy_ns;

	live->intake.meter.n_units = 0;
	if (program_kind(live->program) == SOURCE_HARDWARE &&
	    host_busy_ns(&live->host, live->settings.isolated_cpus, &busy_ns) == 0)
		unit_meter_update(&live->intake.meter, busy_ns);
}

int live_configure(struct live *live, const struct source_settings *settings,
		   const char *hardware_fault)
{
	CLEANUP(program_freep) struct program *program = NULL;
	CLEANUP(plan_deinit) struct plan plan = { .settings = settings };
	unsigned int wanted_hz = MIN(settings->frequency_hz, live->host.max_sample_rate_hz);
	double cost_ns = interrupt_cost_ns(live, wanted_hz);
	int r;

	if (!live->program || hardware_fault || need_other_program(settings, &live->settings)) {
		r = program_new(settings, &live->maps, hardware_fault, &program);
		if (r < 0)
			return r;
	}

	cost_ns += program ? assumed_window_cost_ns(program, settings) : live->window_cost_ns;
	plan.program = program ?: live->program;
	plan.frequency_hz = pace_limit(wanted_hz, cost_ns, live_duty_limit(live));
	plan.period = period_for(plan.frequency_hz, program ? program_ns_per_unit(program)
							    : live->intake.meter.ns_per_unit);
	r = plan_open(&plan, live);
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

	if (program)
		adopt_program(live, TAKE(program), settings);
	live->settings = *settings;
	plan_start(&plan, live);
	restart_meter(live);
	return 0;
}

static int open_cpu(struct live *live, struct cpu *cpu)
{
	CLEANUP(event_set_deinit) struct event_set events = {};
	int r = 0;

	if (is_sampled(live, &live->settings, cpu->number))
		r = program_attach(live->program, TARGET_CPU(cpu->number), live->period, 0,
				   &events);
	if (r >= 0)
		r = cpu_open_ring(cpu, false, live->ring_size);
	if (r < 0)
		return r;

	cpu_start_sampling(cpu, &events);
	taps_add_cpu(live, cpu);
	return 0;
}

static bool cpu_has_gone(struct live *live, struct cpu *cpu)
{
	if (!live->host.online[cpu->number] || cpu->hung_up)
		return true;

	/* A CPU that is isolated is not to be interrupted just to ask. */
	return cpu->events.n > 0 && cpu_is_dead(cpu);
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

void live_follow_cpus(struct live *live)
{
	bool gone = false, come = false;

	FOR_EACH_CPU (cpu, live) {
		if (cpu_is_open(cpu) && cpu_has_gone(live, cpu)) {
			log_info("CPU %d went offline", cpu->number);
			live_deliver(live);
			cpu_close(cpu);
			gone = true;
		}
		come |= cpu_has_come(live, cpu);
	}

	/* Programs have run on it since it came. */
	if (come)
		live->intake.sink.lost(live->intake.sink.context);
	if (gone || come)
		restart_meter(live);
}
