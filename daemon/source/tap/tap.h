/*
 * Taps: sampling of some processes, or of a cgroup, through events of their own. They write to
 * rings of their own too, so that a tap does not crowd out always-on samples.
 *
 * The problem. An event in each thread interrupts nothing but its target. But a new task's copy
 * starts with a whole period ahead of it, so a shorter task is never sampled. And when the kernel
 * switches between related tasks it swaps their events instead, so that time is charged to
 * whichever of them runs later.
 *
 * The data. A tap of processes has an event in each of their threads (family.h). While they make
 * many tasks, *clocks* take over: events on CPUs, which run on from one task to the next. BPF keeps
 * those of a clock's samples that hit a task with one of the threads' events, which are then only
 * marks. A tap of a cgroup has only clocks.
 *
 * The invariants.
 *  - No moment of a task is sampled both by a clock and by its own event.
 *  - Clocks are confined to the smallest cgroup in which the processes have been seen. If that is
 *    the root, they run only on the CPUs on which the processes have been seen.
 *  - The threads' events stop only while always-on sampling would soon find a task that has gone
 *    where no clock runs.
 *  - A tap that overspends is paused for some ticks, and taps that are too costly together on one
 *    process take turns. Either way it reports that it was throttled.
 *
 * Clocks alone would be simpler. They were rejected because recording one quiet process would then
 * interrupt its whole cgroup, or every CPU, thousands of times a second.
 */
#pragma once

#include "source/live/live.h"
#include "source/tap/family.h"

/* A tap's clock on one CPU. */
struct tap_clock {
	struct event_set events;
	uint64_t restart_ns; /* When to restart it, if it counts wall time. */
	bool is_visited;     /* One of the family's tasks has been seen on this CPU. */
	/* Its present rate is above the mean. See draw_clock(). */
	bool is_fast;
	bool has_failed;
};

struct tap_clocks {
	struct tap_clock *by_cpu;
	bool are_wanted;
	int cgroup_fd;	   /* The cgroup that the clocks are confined to, or -1. */
	bool is_of_root;   /* The tap is of the root cgroup. */
	int root_fd;	   /* Of the unified hierarchy, or -1. */
	char *scope;	   /* The path of the smallest cgroup that holds the family, or NULL. */
	bool scope_is_new; /* `cgroup_fd` has not been opened for `scope` yet. */
	uint64_t last_cgroup_id;
	char *(*find_cgroup)(void *context, uint64_t id);
	void *context;

	double credit; /* How many more samples the family's new tasks call for. */
	uint64_t last_birth_ns;
	uint64_t n_samples_seen; /* The channel's `n_samples` at the last update. */
	uint64_t n_samples_at_restart;
};

struct tap {
	struct live *live; /* NULL once the sampler has gone. */
	struct tap *prev, *next;
	struct program *program;
	unsigned int channel;
	unsigned int tag;
	unsigned int frequency_hz;
	double drawn_hz; /* Near `frequency_hz`: the threads' events' rate, and the clocks' mean. */
	double ns_per_unit;
	size_t ring_size;
	struct family family; /* Without events, for a cgroup. */
	struct tap_clocks clocks;
	uint64_t n_lost_before; /* By earlier users of the channel. */
	struct load load;	/* Of all its samples so far. */
	double n_due;		/* Samples that its threads' CPU time called for, when last read. */
	double n_unchecked;	/* Samples that came while those events were off. */
	double n_seen;		/* Samples, taken or lost, at the last tick. */
	pid_t last_pid;		/* The process of its latest sample, or 0. */
	double debt_ns;		/* See pace_settle(). */
	bool is_in_debt;
	bool paused;	     /* It is in debt, or other taps on its process have their turn. */
	bool threads_sample; /* The family's events are enabled. */
	bool throttled;
};

static inline struct channel *tap_channel(const struct tap *tap)
{
	return &tap->live->intake.channels[tap->channel];
}

static inline struct attachment tap_attachment(const struct tap *tap, double frequency_hz,
					       uint64_t role)
{
	return (struct attachment){
		.on_timer = program_kind(tap->program) != SOURCE_HARDWARE,
		.period = period_for(frequency_hz, tap->ns_per_unit),
		.tag = tap->tag | role,
	};
}

/* clocks.c */

int clocks_init(struct tap *tap, const struct tap_settings *settings);
void clocks_deinit(struct tap *tap);

/* Opens, closes and restarts clocks as is due. Returns the first failure to open one. */
int clocks_update(struct tap *tap, uint64_t time_ns);

/* Applies a PERF_EVENT_IOC_* request without an argument to all the tap's clocks. */
void clocks_control(struct tap *tap, unsigned long request);

/* Whether the clocks cover the family, so that the events in its threads can be disabled. */
bool clocks_suffice(const struct tap *tap);

/* Whether @clocks can interrupt the tasks of the tap that has the @others. */
bool clocks_may_interrupt(const struct tap_clocks *clocks, const struct tap_clocks *others);

/* The family has made a task. */
void clocks_take_birth(struct tap *tap);

/* Widens `scope` to the cgroup of @pid now, since an idle process may give no sample for long. */
void clocks_take_founder(struct tap *tap, pid_t pid);

/* One of the family's tasks has run on @cpu, and in that cgroup unless @cgroup_id is 0. */
void clocks_take_sighting(struct tap *tap, const struct cpu *cpu, uint64_t cgroup_id);

/* The CPU has been offline, which ends its events. */
void clocks_forget_cpu(struct tap *tap, const struct cpu *cpu);
