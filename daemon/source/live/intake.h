/* Turns the records of the live rings into calls of the sink, and counts them. No system calls. */
#pragma once

#include <linux/perf_event.h>

#include "source/classify.h"
#include "source/live/pace.h"
#include "source/live/ring.h"
#include "source/settings.h"
#include "source/tap/family.h"

struct ring_sample {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t time_ns;
	struct sample_record record;
	struct branch branches[];
};

/* What one CPU's records have shown since the sampler last reset each field. */
struct cpu_activity {
	struct load load;	/* Of always-on sampling. */
	struct load tap_load;	/* Of all taps. */
	uint64_t n_since_start; /* Samples of the present always-on event. */
	uint64_t throttled_ns;
	uint64_t throttled_since_ns; /* Or 0 if the kernel lets the event run. */
};

struct channel {
	uint32_t recording;
	const struct family *family; /* Set while a tap of processes uses the channel. */
	double ns_per_unit;	     /* The CPU time that a sample stands for, by its period. */
	uint64_t n_samples;
	const struct cpu_activity *last_cpu; /* Of the channel's latest sample. */
};

struct intake {
	struct sink sink;
	classifier *classify;
	bool kernel_branches;
	uint64_t time_ns; /* Given to the sink last. It never decreases. */
	struct channel channels[N_CHANNELS];
	struct pieces pieces; /* Of the record at hand. The caller fills them in. */

	/* These count always-on sampling only. */
	struct unit_meter meter;
	uint64_t n_lost_records;
	uint64_t n_foreign_samples;
	uint64_t n_empty_stacks; /* Hardware samples of user code since the last with a branch. */
	struct window_counts windows;
};

/* @for_taps says which of the CPU's rings @record is from. */
void intake_record(struct intake *intake, struct cpu_activity *cpu, bool for_taps,
		   const struct perf_event_header *record, uint64_t time_ns);
