#include "source/live/live.h"

#include "base/log.h"

#define TICK_NS (100 * NS_PER_MS)
#define TICK_ACCURACY_US 1000

/* This keeps a tap's pauses and restarts out of step with its target. */
#define TAP_TICK_SPREAD 0.5

#define UPKEEP_NS NS_PER_S

/* A ring with less room than this may have refused a record: a mapping's holds a whole path. */
#define RING_ROOM_MIN 8192

/* So that one window during which the hypervisor took the CPU away does not throttle. */
#define SAMPLES_TO_JUDGE_EARLY 256
#define SAMPLES_TO_JUDGE 32

/* The kernel throttles a timer now and then as a CPU leaves idle. */
#define THROTTLED_SHARE_MIN 0.02

void live_deliver(struct live *live)
{
	const struct sink *sink = &live->intake.sink;
	uint64_t until_ns = now_ns(CLOCK_MONOTONIC);
	bool overflowed = false;
	size_t n = 0;

	if (live->delivering)
		return;
	live->delivering = true;

	FOR_EACH_CPU (cpu, live)
		for (size_t i = 0; i < RINGS_PER_CPU; i++) {
			struct ring *ring = &cpu->rings[i];
			size_t used = ring->control ? ring_look(ring) : 0;

			if (used == 0)
				continue;
			live->merging[n++] = ring;
			overflowed |= i == 0 && ring->size - used < RING_ROOM_MIN;
		}
	rings_merge(live->merging, n, until_ns, live->spare, cpu_take_record);

	/*
	 * The kernel writes PERF_RECORD_LOST only with that CPU's next record, which may be late.
	 */
	if (overflowed)
		sink->lost(sink->context);
	live->intake.time_ns = until_ns;
	sink->batch_end(sink->context, until_ns);
	live->delivering = false;
}

/* Takes the mean cost on the worst CPU that has had enough samples, and starts their count anew. */
static bool measure_window_cost(struct live *live, uint64_t min_samples)
{
	double worst_ns = -1;

	FOR_EACH_CPU (cpu, live) {
		struct load *load = &cpu->activity.load;

		if (load->n_samples < min_samples)
			continue;
		worst_ns = MAX(worst_ns, (double)load->busy_ns / (double)load->n_samples);
		*load = (struct load){};
	}
	if (worst_ns >= 0)
		live->window_cost_ns = worst_ns;
	return worst_ns >= 0;
}

static void log_rate_change(const struct live *live, unsigned int old_hz)
{
	unsigned int asked_hz = live->settings.frequency_hz, new_hz = live->frequency_hz;

	if (new_hz == asked_hz && old_hz != asked_hz)
		log_info("sampling at %u Hz again", asked_hz);
	else if (new_hz < asked_hz && new_hz == live_max_frequency_hz(live) && new_hz != old_hz)
		log_warning("sampling at %u Hz instead of %u: kernel.perf_event_max_sample_rate "
			    "allows no more",
			    new_hz, asked_hz);
	else if (new_hz < asked_hz && old_hz == asked_hz && new_hz == live->brake.limit_hz)
		log_warning("sampling at %u Hz instead of %u: perfd gets too little CPU time "
			    "to read more",
			    new_hz, asked_hz);
	else if (new_hz < asked_hz && old_hz == asked_hz)
		log_warning("sampling at %u Hz instead of %u, to stay within %.0f%% of a CPU",
			    new_hz, asked_hz, 100 * live_duty_limit(live));
}

static void change_frequency(struct live *live, unsigned int new_hz)
{
	unsigned int old_hz = live->frequency_hz;

	if (new_hz != old_hz && live_set_frequency(live, new_hz) == 0)
		log_rate_change(live, old_hz);
}

/*
 * Lowers the rate at once if the daemon is behind, and returns the highest rate to use. Call it
 * before the rings are read, which may take long.
 */
static unsigned int apply_brake(struct live *live)
{
	unsigned int wanted_hz = MIN(live->settings.frequency_hz, live_max_frequency_hz(live));
	uint64_t time_ns = now_ns(CLOCK_MONOTONIC);
	struct backlog backlog = { .age_ns = time_ns - live->last_tick_ns };

	FOR_EACH_CPU (cpu, live) {
		double fill = cpu_ring_fill(cpu);

		backlog.fill = MAX(backlog.fill, fill);
	}
	wanted_hz = brake_update(&live->brake, backlog, live->frequency_hz, wanted_hz, time_ns);
	if (live->brake.limit_hz && wanted_hz < live->frequency_hz)
		change_frequency(live, wanted_hz);
	return wanted_hz;
}

void live_flush(struct live *live)
{
	if (!live->delivering)
		apply_brake(live);
	live_deliver(live);
}

static void govern_frequency(struct live *live, unsigned int wanted_hz, bool upkeep)
{
	if (!measure_window_cost(live, upkeep ? SAMPLES_TO_JUDGE : SAMPLES_TO_JUDGE_EARLY) &&
	    !upkeep)
		return;

	change_frequency(live, pace_adjust(live->frequency_hz, wanted_hz,
					   live_sample_cost_ns(live, wanted_hz),
					   live_duty_limit(live), upkeep));
}

static void measure_kernel_throttling(struct live *live, uint64_t elapsed_ns)
{
	uint64_t worst_ns = 0;

	FOR_EACH_CPU (cpu, live) {
		worst_ns = MAX(worst_ns, cpu->activity.throttled_ns);
		cpu->activity.throttled_ns = 0;
	}
	live->throttled_share = MIN((double)worst_ns / (double)elapsed_ns, 1);
	if (live->throttled_share < THROTTLED_SHARE_MIN)
		live->throttled_share = 0;
}

static void upkeep(struct live *live, uint64_t elapsed_ns)
{
	host_refresh(&live->host);
	live_follow_cpus(live);
	measure_kernel_throttling(live, elapsed_ns);
}

void live_schedule_tick(struct live *live)
{
	double tick_ns =
		live->taps ? dice_around(&live->dice, TAP_TICK_NS, TAP_TICK_SPREAD) : TICK_NS;

	sd_event_source_set_time(live->timer, (live->last_tick_ns + (uint64_t)tick_ns) / NS_PER_US);
}

static void tick(struct live *live)
{
	unsigned int wanted_hz = apply_brake(live);
	uint64_t time_ns;
	bool upkeep_is_due;

	live_deliver(live);
	tsc_follow(&live->tsc);
	time_ns = live->intake.time_ns;

	upkeep_is_due = time_ns - live->last_upkeep_ns >= UPKEEP_NS;
	if (upkeep_is_due)
		upkeep(live, time_ns - EXCHANGE(live->last_upkeep_ns, time_ns));
	sharing_watch(live, upkeep_is_due, time_ns);
	taps_govern(live, time_ns - EXCHANGE(live->last_tick_ns, time_ns));
	govern_frequency(live, wanted_hz, upkeep_is_due);
	live_schedule_tick(live);
}

static int on_timer(sd_event_source *source, uint64_t time_us, void *userdata)
{
	tick(userdata);
	return 0;
}

/*
 * Restarts have their own timer. No sample comes for a period after one, so restarting at a tick
 * would hide perfd's own work on the batch from every profile.
 */
static int on_restart_timer(sd_event_source *source, uint64_t time_us, void *userdata)
{
	live_restart_clocks(userdata);
	return 0;
}

static void on_ring_filling(struct cpu_context *context)
{
	tick((struct live *)context);
}

static void control_events(struct live *live, unsigned long request)
{
	FOR_EACH_CPU (cpu, live)
		event_set_control(&cpu->events, request, 0);
}

static int on_loop_started(sd_event_source *source, void *userdata)
{
	control_events(userdata, PERF_EVENT_IOC_ENABLE);
	return 0;
}

static int allocate_cpus(struct live *live)
{
	live->cpus = calloc(live->host.n_cpus, sizeof(*live->cpus));
	live->merging = calloc(RINGS_PER_CPU * live->host.n_cpus, sizeof(*live->merging));
	live->spare = malloc(RECORD_SIZE_MAX);
	if (!live->cpus || !live->merging || !live->spare)
		return -ENOMEM;

	FOR_EACH_CPU (cpu, live) {
		cpu->context = &live->context;
		cpu->number = cpu - live->cpus;
	}
	return 0;
}

/* Adds a timer that stays enabled, so that setting its time is enough to arm it. */
static int add_timer(struct live *live, sd_event_time_handler_t handler, sd_event_source **ret)
{
	int r = sd_event_add_time(live->context.event, ret, CLOCK_MONOTONIC, UINT64_MAX,
				  TICK_ACCURACY_US, handler, live);

	return r < 0 ? r : sd_event_source_set_enabled(*ret, SD_EVENT_ON);
}

int live_new(sd_event *event, const struct source_settings *settings,
	     const struct pmu_machine *machine, const struct sink *sink, struct live **ret)
{
	CLEANUP(live_freep) struct live *live = calloc(1, sizeof(*live));
	int r;

	if (!live)
		return log_failure(-ENOMEM, "out of memory");
	live->context = (struct cpu_context){ event, &live->maps, &live->intake, on_ring_filling,
					      taps_take_record };
	live->maps = SHARED_MAPS_NONE;
	live->machine = machine;
	dice_init(&live->dice);
	live->intake.sink = *sink;
	live->intake.classify = classifier_for(NATIVE_ARCHITECTURE);

	r = host_init(&live->host);
	if (r >= 0)
		r = allocate_cpus(live);
	if (r < 0)
		return log_failure(r, "cannot list the CPUs: %s; is /sys mounted?", strerror(-r));

	r = add_timer(live, on_timer, &live->timer);
	if (r >= 0)
		r = add_timer(live, on_restart_timer, &live->restart_timer);
	if (r < 0)
		return log_failure(r, "cannot start the sampler's timers: %s", strerror(-r));

	r = shared_maps_init(&live->maps, live->host.n_cpus) ?: live_configure(live, settings);
	if (r < 0)
		return r;

	tsc_follower_init(&live->tsc, live->maps.tsc_lines);

	/* Nobody reads the rings during the rest of the daemon's start. */
	if (sd_event_add_defer(event, &live->start, on_loop_started, live) >= 0)
		control_events(live, PERF_EVENT_IOC_DISABLE);
	log_rate_change(live, settings->frequency_hz);
	live->last_tick_ns = live->last_upkeep_ns = now_ns(CLOCK_MONOTONIC);
	live_schedule_tick(live);

	*ret = TAKE(live);
	return 0;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	sd_event_source_disable_unref(live->start);
	sd_event_source_disable_unref(live->timer);
	sd_event_source_disable_unref(live->restart_timer);
	taps_orphan(live);
	if (live->cpus)
		FOR_EACH_CPU (cpu, live)
			cpu_close(cpu);
	program_unref(live->program);
	shared_maps_deinit(&live->maps);
	host_deinit(&live->host);
	free(live->cpus);
	free(live->merging);
	free(live->spare);
	free(live);
}

void live_get_status(struct live *live, struct source_status *ret)
{
	unsigned int effective_hz = live->frequency_hz * (1 - live->throttled_share);
	uint64_t n_lost_samples = live->maps.n_lost[0];

	*ret = (struct source_status){
		.kind = program_kind(live->program),
		.n_cpus = live_count_sampled(live),
		.architecture = NATIVE_ARCHITECTURE,
		.frequency_hz = live->settings.frequency_hz,
		.effective_frequency_hz = effective_hz,
		.throttled = effective_hz < live->settings.frequency_hz,
		.n_lost_samples = n_lost_samples,
		/* The kernel's count includes the samples, but arrives later than BPF's. */
		.n_lost_records = MAX(live->intake.n_lost_records, n_lost_samples),
		.n_foreign_samples = live->intake.n_foreign_samples,
		.window_instructions = live->settings.window_instructions,
		.windows = live->intake.windows,
	};
	sharing_get_status(live, ret);
}
