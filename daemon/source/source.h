/*
 * Where samples come from: the CPU's branch stack, the interpreter, or a perf.data file.
 *
 * Functions that fail here log the cause and the remedy themselves.
 */
#pragma once

#include <systemd/sd-event.h>

#include "source/sink.h"
#include "source/window_counts.h"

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
	bool kernel_branches; /* Hardware only. */
	bool isolated_cpus;   /* Also sample nohz_full and isolated CPUs. */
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

struct source;

/* Starts sampling, and delivers a batch to @sink every 100 ms from @event. */
int source_new_live(sd_event *event, const struct source_settings *settings,
		    const struct sink *sink, struct source **ret);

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

/* Stands for files that have been read, and delivers nothing more. */
int source_new_replay(const struct replay_summary *summary, struct source **ret);

void source_free(struct source *source);
DEFINE_CLEANUP(struct source *, source_free)

/* Applies new settings to a live source. On failure the old ones stay in force. */
int source_configure(struct source *source, const struct source_settings *settings);

/* Delivers what is waiting now, without regard to the timer. */
void source_flush(struct source *source);

/* The strings are valid until @source is next used. */
void source_get_status(struct source *source, struct source_status *ret);

/* Sampling of one target through events of its own, whose samples carry @id and feed no other. */
struct tap_settings {
	uint32_t id;
	unsigned int frequency_hz;
	unsigned int window_instructions; /* Software only; 0 for always-on sampling's. */

	/* Processes, with all their threads and all that they start from now on. */
	const pid_t *pids;
	size_t n_pids;

	/* If set, also those of their running descendants for which it returns true. */
	bool (*takes_descendant)(void *context, pid_t pid);

	/* With pids and `cgroup_fd`: returns a cgroup's path on the heap, or NULL. */
	char *(*find_cgroup)(void *context, uint64_t id);
	void *context; /* For both. It must last as long as the tap. */

	/*
	 * Without pids, the cgroup to sample, with those below it. With pids, the root of the
	 * unified hierarchy, or -1.
	 */
	int cgroup_fd;
};

/* Each thread that runs when a tap starts takes a descriptor. */
#define TAP_THREADS_MAX 16384

struct tap;

/*
 * Returns -EOPNOTSUPP for a replay, -ESRCH if all the processes are gone, -E2BIG if they have too
 * many threads, and -EBUSY if another tap or tool has the only source of branches.
 */
int tap_new(struct source *source, const struct tap_settings *settings, struct tap **ret);
void tap_free(struct tap *tap);
uint64_t tap_lost_samples(const struct tap *tap);

/* The rate that it got, and whether anything has ever held it below the one asked for. */
unsigned int tap_frequency_hz(const struct tap *tap);
bool tap_throttled(const struct tap *tap);
