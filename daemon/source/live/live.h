/*
 * The live sampler: samples every online CPU, and merges the CPUs' rings into batches.
 *
 * The problem. Sampling must neither slow a CPU much nor outrun the daemon, while CPUs come and go,
 * and settings change. And a sample on one CPU may depend on a mapping that was made on another.
 *
 * The data. Each CPU has an event that runs the BPF program, and a ring for its samples and for the
 * kernel's records of mappings and tasks. Every 100 ms, or when a ring fills, the rings are merged
 * by time into the sink. pace.h sets the rate, and draw.h makes it random.
 *
 * The invariants.
 *  - The sink gets records in time order, and is told whenever a mapping may have been lost.
 *  - New events are opened before the old ones are closed, so a failed change leaves sampling on.
 *
 * One BPF ring buffer for all CPUs would need no merge, but the kernel writes its records of
 * mappings and tasks only into perf's rings.
 *
 * live.c runs the batches, and cpus.c follows the CPUs and the settings. ../hardware/ shares the
 * branch recorder with other tools, and ../tap/ adds recordings.
 */
#pragma once

#include <systemd/sd-event.h>

#include "source/hardware/recorder.h"
#include "source/live/cpu.h"
#include "source/live/draw.h"
#include "source/live/host.h"
#include "source/tap/control.h"

/* A tap must soon learn of short tasks, so batches come this often while one runs. */
#define TAP_TICK_NS (20 * NS_PER_MS)

struct live {
	struct cpu_context context; /* First, so that a CPU finds its sampler. */
	struct source_settings settings;
	struct host host;
	struct shared_maps maps;
	struct tsc_follower tsc;
	struct program *program;
	struct intake intake;
	struct cpu *cpus;
	size_t ring_size;

	sd_event_source *start;
	sd_event_source *timer;
	struct ring **merging;
	void *spare;
	bool delivering;
	uint64_t last_tick_ns;
	uint64_t last_upkeep_ns;

	uint64_t n_hotplug_hints; /* The host's, at the last upkeep. */
	unsigned int n_upkeeps_since_hint;

	struct dice dice;
	sd_event_source *restart_timer;
	size_t restart_group; /* Of the CPUs that were restarted last. */

	unsigned int frequency_hz; /* The mean of always-on sampling. */
	double interrupt_cost_ns;  /* 0 until a rate is high enough for it to matter. */
	double window_cost_ns;
	struct brake brake;
	double throttled_share; /* Of the last second, by the kernel, on the worst CPU. */

	const struct pmu_machine *machine;
	struct recorder recorder;
	uint64_t n_rivals; /* These two are as they were last read. */
	uint64_t n_context_switches;
	char reason[640];

	struct tap *taps; /* A list. */
	unsigned int last_channel;
};

#define FOR_EACH_CPU(cpu, live) \
	for (struct cpu *cpu = (live)->cpus; cpu < (live)->cpus + (live)->host.n_cpus; cpu++)

static inline double live_duty_limit(const struct live *live)
{
	return live->taps ? DUTY_LIMIT_BESIDE_TAPS : DUTY_LIMIT;
}

/* The highest mean rate whose draws stay within kernel.perf_event_max_sample_rate. */
static inline unsigned int live_max_frequency_hz(const struct live *live)
{
	return MAX(live->host.max_sample_rate_hz / RATE_HEADROOM, 1);
}

/* live.c */

int live_new(sd_event *event, const struct source_settings *settings,
	     const struct pmu_machine *machine, const struct sink *sink, struct live **ret);
void live_free(struct live *live);
DEFINE_CLEANUP(struct live *, live_free)

/* Does nothing when called from within the sink. */
void live_deliver(struct live *live);

/* The same for a query, which must not hide a backlog from the brake. */
void live_flush(struct live *live);

void live_get_status(struct live *live, struct source_status *ret);

/* Sets the time of the next batch, which comes sooner while a tap runs. */
void live_schedule_tick(struct live *live);

/* cpus.c. On failure, always-on sampling goes on as it was. */

/* As source_configure(). */
int live_configure(struct live *live, const struct source_settings *settings);

/* The same, with the program that suits @recorder, which becomes the sampler's. */
int live_change_program(struct live *live, const struct source_settings *settings,
			const struct recorder *recorder);

/* Opens the always-on events anew, for the present rate and state of the recorder. Logs nothing. */
int live_reopen(struct live *live);
int live_set_frequency(struct live *live, unsigned int frequency_hz);

/* Restarts the clocks of the next few CPUs, as draw.h says, and sets the time for the next. */
void live_restart_clocks(struct live *live);

/* Closes the CPUs that have gone, and opens those that have come. */
void live_follow_cpus(struct live *live);

/* How many CPUs have an always-on event. */
unsigned int live_count_sampled(const struct live *live);

/* A sample's expected cost. At a high @frequency_hz, it first measures that of an interrupt. */
double live_sample_cost_ns(struct live *live, unsigned int frequency_hz);

/* The size of ring that a CPU needs when it is sampled at @frequency_hz. */
size_t live_ring_size(const struct live *live, unsigned int frequency_hz,
		      unsigned int window_instructions);

/* ../hardware/sharing.c */

/* Finds out whether @settings get the hardware source. Logs why if they must and cannot. */
int sharing_choose(const struct live *live, const struct source_settings *settings,
		   struct recorder *ret);

/* Releases or retakes the branch recorder. With @upkeep it also makes the costly checks. */
void sharing_watch(struct live *live, bool upkeep, uint64_t time_ns);

/* Starts a new interval of the unit_meter. Call it when the events or the CPUs change. */
void sharing_restart_meter(struct live *live);

/* Fills in `reason` and `hardware`. */
void sharing_get_status(struct live *live, struct source_status *status);

/* ../tap/tap.c */

int live_tap_new(struct live *live, const struct tap_settings *settings, struct tap **ret);

/*
 * Pauses or resumes each tap by what the last @elapsed_ns cost, tends its clocks, and closes rings
 * that none needs.
 */
void taps_govern(struct live *live, uint64_t elapsed_ns);

/* Learns where the taps' processes run, and how many tasks they make. */
void taps_take_record(struct cpu *cpu, const struct perf_event_header *record);

/* Extends the taps to a CPU that has come online. */
void taps_add_cpu(struct live *live, struct cpu *cpu);

bool taps_use_hardware(const struct live *live);

/* Stops the taps that outlive their sampler, which can then only be freed. */
void taps_orphan(struct live *live);
