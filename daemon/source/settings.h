/* A source's settings, and the status that it reports. */
#pragma once

#include "source/sink.h"
#include "source/window_counts.h"

#define FREQUENCY_DEFAULT_HZ 29
#define FREQUENCY_MAX_HZ 50000

enum source_kind {
	SOURCE_AUTO,
	SOURCE_HARDWARE,
	SOURCE_SOFTWARE,
	SOURCE_SAMPLES, /* No branches. */
	SOURCE_REPLAY,
};

struct source_settings {
	enum source_kind kind;
	unsigned int frequency_hz;
	unsigned int window_instructions;
	bool stacks;
	bool kernel_branches;
	bool isolated_cpus; /* Also sample nohz_full and isolated CPUs. */
};

/* Who has the CPU's branch recorder. Unless it is held, always-on samples have no branches. */
enum recorder_state {
	RECORDER_UNUSED, /* There is none, or the settings rule it out. */
	RECORDER_HELD,
	RECORDER_SHARED,  /* It is left to another tool. */
	RECORDER_LENT,	  /* A recording has it, and it serves only one event. */
	RECORDER_RESTING, /* Holding it all the time would make context switches too costly. */
	RECORDER_LOST,	  /* Other events have displaced perfd's, or it delivers nothing. */
};

/* The word for it in `status`. */
const char *recorder_state_name(enum recorder_state state);

struct hardware_status {
	enum recorder_state state;   /* The rest is unset under RECORDER_UNUSED. */
	const char *recorder;	     /* Such as "Intel LBR". */
	uint64_t n_handovers;	     /* How often it has become shared or lost. */
	uint64_t n_discarded_stacks; /* For another tool's filter; those of recordings too. */
};

/* Counters are cumulative, and cover always-on sampling only. */
struct source_status {
	enum source_kind kind; /* Never SOURCE_AUTO. */
	const char *reason;
	const char *architecture;	     /* Of the data, as uname(2) says it. */
	unsigned int frequency_hz;	     /* As asked for; 0 if a replay does not say. */
	unsigned int effective_frequency_hz; /* After throttling and the kernel's limit. */
	bool throttled;
	unsigned int n_cpus; /* That are being sampled; 0 if a replay does not say. */
	uint64_t n_lost_samples;
	uint64_t n_lost_records;    /* Of any kind, samples included. */
	uint64_t n_foreign_samples; /* Of tasks outside perfd's pid namespace. */

	struct hardware_status hardware;

	/* Software only. */
	unsigned int window_instructions;
	struct window_counts windows;

	/* Replay only. */
	bool truncated;
};

/* What replayed files say about their samples. */
struct replay_summary {
	char architecture[32];
	unsigned int frequency_hz;
	unsigned int n_cpus;
	uint64_t n_lost;
	bool truncated;
	size_t n_files;
	size_t n_recording_files; /* The rest are perf's. */
};
