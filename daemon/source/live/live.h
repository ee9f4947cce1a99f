/*
 * The live sampler: keeps every online CPU sampled at a rate that it can bear, and merges the CPUs'
 * rings into batches.
 *
 * live.c runs the batches, cpus.c follows the CPUs and the settings, and tap.c adds recordings.
 */
#pragma once

#include "source/live/cpu.h"
#include "source/live/host.h"

struct live {
	struct cpu_context context; /* First, so that a CPU finds its sampler. */
	struct source_settings settings;
	struct host host;
	struct shared_maps maps;
	struct program *program;
	struct intake intake;
	struct cpu *cpus;
	size_t ring_size;

	sd_event_source *timer;
	struct ring **merging;
	void *spare;
	bool delivering;
	uint64_t last_tick_ns;
	uint64_t last_upkeep_ns;

	unsigned int frequency_hz; /* That the events were opened for. */
	uint64_t period;
	double interrupt_cost_ns; /* 0 until a rate is high enough for it to matter. */
	double window_cost_ns;
	double throttled_share; /* Of the last second, by the kernel, on the worst CPU. */

	struct tap *taps[N_CHANNELS];
	unsigned int n_taps;
	unsigned int last_channel;
};

int live_new(sd_event *event, const struct source_settings *settings, const struct sink *sink,
	     struct live **ret);
void live_free(struct live *live);
DEFINE_CLEANUP(struct live *, live_free)

/* Does nothing when called from within the sink. */
void live_deliver(struct live *live);
void live_get_status(const struct live *live, struct source_status *ret);

/* As source_configure(). A @hardware_fault rules the hardware out for that reason. */
int live_configure(struct live *live, const struct source_settings *settings,
		   const char *hardware_fault);

/* Reopens the always-on events at another rate. On failure they go on as they were. */
int live_set_frequency(struct live *live, unsigned int frequency_hz);

/* Closes the CPUs that have gone, and opens those that have come. */
void live_follow_cpus(struct live *live);

/*
 * What a sample is expected to cost. Measures the interrupt's part if @frequency_hz makes it
 * count.
 */
double live_sample_cost_ns(struct live *live, unsigned int frequency_hz);

/* The size of ring that a CPU needs when it is sampled at @frequency_hz. */
size_t live_ring_size(const struct live *live, unsigned int frequency_hz,
		      unsigned int window_instructions);

static inline double live_duty_limit(const struct live *live)
{
	return live->n_taps > 0 ? DUTY_LIMIT_BESIDE_TAPS : DUTY_LIMIT;
}

static inline uint64_t period_for(unsigned int frequency_hz, double ns_per_unit)
{
	return (uint64_t)((double)NS_PER_S / frequency_hz / ns_per_unit);
}

#define FOR_EACH_CPU(cpu, live) \
	for (struct cpu *cpu = (live)->cpus; cpu < (live)->cpus + (live)->host.n_cpus; cpu++)

int live_tap_new(struct live *live, const struct tap_settings *settings, struct tap **ret);

/*
 * Pauses or resumes each tap by what the last @elapsed_ns cost, and closes rings that none
 * needs.
 */
void taps_govern(struct live *live, uint64_t elapsed_ns);

/* Extends the taps to a CPU that has come online. */
void taps_add_cpu(struct live *live, struct cpu *cpu);

/* Stops the taps that outlive their sampler, which can then only be freed. */
void taps_orphan(struct live *live);
