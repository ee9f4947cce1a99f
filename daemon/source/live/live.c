#include "source/live/live.h"

#include "base/log.h"

#define TICK_US 100000
#define TICK_ACCURACY_US 1000
#define UPKEEP_NS NS_PER_S

/* A ring with less room than this may have refused a record: a mapping's holds a whole path. */
#define RING_ROOM_MIN 8192

/* So that one window during which the hypervisor took the CPU away does not throttle. */
#define SAMPLES_TO_JUDGE_EARLY 256
#define SAMPLES_TO_JUDGE 32

/* The kernel throttles a timer now and then as a CPU leaves idle. */
#define THROTTLED_SHARE_MIN 0.02

#define PERIOD_TOLERANCE 0.1
#define EMPTY_STACKS_MAX 500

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

	/* The kernel's own notice waits for that CPU's next record, which could be long. */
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

static bool period_has_drifted(const struct live *live)
{
	double ratio = (double)period_for(live->frequency_hz, live->intake.meter.ns_per_unit) /
		       (double)live->period;

	return ratio < 1 - PERIOD_TOLERANCE || ratio > 1 + PERIOD_TOLERANCE;
}

static void log_rate_change(const struct live *live, unsigned int old_hz)
{
	unsigned int asked_hz = live->settings.frequency_hz, new_hz = live->frequency_hz;

	if (new_hz == asked_hz && old_hz != asked_hz)
		log_info("sampling at %u Hz again", asked_hz);
	else if (new_hz < asked_hz && new_hz == live->host.max_sample_rate_hz && new_hz != old_hz)
		log_warning("sampling at %u Hz instead of %u: kernel.perf_event_max_sample_rate "
			    "allows no more",
			    new_hz, asked_hz);
	else if (new_hz < asked_hz && old_hz == asked_hz)
		log_warning("sampling at %u Hz instead of %u, to stay within %.0f%% of a CPU",
			    new_hz, asked_hz, 100 * live_duty_limit(live));
}

static void govern_frequency(struct live *live, bool upkeep)
{
	unsigned int wanted_hz = MIN(live->settings.frequency_hz, live->host.max_sample_rate_hz);
	unsigned int old_hz = live->frequency_hz, new_hz;

	if (!measure_window_cost(live, upkeep ? SAMPLES_TO_JUDGE : SAMPLES_TO_JUDGE_EARLY) &&
	    !upkeep)
		return;

	new_hz = pace_adjust(old_hz, wanted_hz, live_sample_cost_ns(live, wanted_hz),
			     live_duty_limit(live), upkeep);
	if ((new_hz != old_hz || period_has_drifted(live)) && live_set_frequency(live, new_hz) == 0)
		log_rate_change(live, old_hz);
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

static void watch_hardware(struct live *live)
{
	struct intake *intake = &live->intake;
	uint64_t busy_ns;

	if (unit_meter_is_due(&intake->meter) &&
	    host_busy_ns(&live->host, live->settings.isolated_cpus, &busy_ns) == 0) {
		unit_meter_update(&intake->meter, busy_ns);
		intake->channels[0].ns_per_unit = intake->meter.ns_per_unit;
	}

	/* As after a virtual machine has moved to another host. */
	if (intake->n_empty_stacks >= EMPTY_STACKS_MAX && live->settings.kind == SOURCE_AUTO) {
		intake->n_empty_stacks = 0;
		log_warning("the PMU no longer delivers branches; changing to another source");
		live_configure(live, &live->settings, "the PMU stopped delivering branches");
	}
}

static void upkeep(struct live *live, uint64_t elapsed_ns)
{
	host_refresh(&live->host);
	live_follow_cpus(live);
	measure_kernel_throttling(live, elapsed_ns);
	if (program_kind(live->program) == SOURCE_HARDWARE)
		watch_hardware(live);
}

static void tick(struct live *live)
{
	uint64_t time_ns;
	bool upkeep_is_due;

	live_deliver(live);
	time_ns = live->intake.time_ns;

	upkeep_is_due = time_ns - live->last_upkeep_ns >= UPKEEP_NS;
	if (upkeep_is_due)
		upkeep(live, time_ns - EXCHANGE(live->last_upkeep_ns, time_ns));
	taps_govern(live, time_ns - EXCHANGE(live->last_tick_ns, time_ns));
	govern_frequency(live, upkeep_is_due);

	sd_event_source_set_time(live->timer, time_ns / NS_PER_US + TICK_US);
}

static int on_timer(sd_event_source *source, uint64_t time_us, void *userdata)
{
	tick(userdata);
	return 0;
}

static void on_ring_filling(struct cpu_context *context)
{
	tick((struct live *)context);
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

static int start_timer(struct live *live)
{
	int r = sd_event_add_time_relative(live->context.event, &live->timer, CLOCK_MONOTONIC,
					   TICK_US, TICK_ACCURACY_US, on_timer, live);

	live->last_tick_ns = live->last_upkeep_ns = now_ns(CLOCK_MONOTONIC);
	return r < 0 ? r : sd_event_source_set_enabled(live->timer, SD_EVENT_ON);
}

int live_new(sd_event *event, const struct source_settings *settings, const struct sink *sink,
	     struct live **ret)
{
	CLEANUP(live_freep) struct live *live = calloc(1, sizeof(*live));
	int r;

	if (!live)
		return log_failure(-ENOMEM, "out of memory");
	live->context = (struct cpu_context){ event, &live->maps, &live->intake, on_ring_filling };
	live->maps = (struct shared_maps){ .rings_fd = -1, .lost_fd = -1, .room_fd = -1 };
	live->intake.sink = *sink;
	live->intake.classify = classifier_for(native_architecture());

	r = host_init(&live->host);
	if (r >= 0)
		r = allocate_cpus(live);
	if (r < 0)
		return log_failure(r, "cannot list the CPUs: %s; is /sys mounted?", strerror(-r));

	r = shared_maps_init(&live->maps, live->host.n_cpus);
	if (r >= 0)
		r = live_configure(live, settings, NULL);
	if (r < 0)
		return r;
	log_rate_change(live, settings->frequency_hz);

	r = start_timer(live);
	if (r < 0)
		return log_failure(r, "cannot start the sampler's timer: %s", strerror(-r));

	*ret = TAKE(live);
	return 0;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	sd_event_source_disable_unref(live->timer);
	taps_orphan(live);
	if (live->cpus)
		FOR_EACH_CPU (cpu, live)
			cpu_close(cpu);
	program_free(live->program);
	shared_maps_deinit(&live->maps);
	host_deinit(&live->host);
	free(live->cpus);
	free(live->merging);
	free(live->spare);
	free(live);
}

void live_get_status(const struct live *live, struct source_status *ret)
{
	unsigned int effective_hz = live->frequency_hz * (1 - live->throttled_share);
	uint64_t n_lost_samples = live->maps.n_lost[0];

	*ret = (struct source_status){
		.kind = program_kind(live->program),
		.reason = program_reason(live->program),
		.architecture = native_architecture(),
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
	FOR_EACH_CPU (cpu, live)
		ret->n_cpus += cpu->events.n > 0;
}
