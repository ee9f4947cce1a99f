/*
 * Finds out whether this machine's PMU records branch stacks, and which event makes it do so.
 *
 * The kernel is asked, not the CPU's model: each known way is tried on the calling thread until one
 * both opens and delivers branches.
 */
#pragma once

#include "source/live/events.h"

/* A hybrid CPU has a PMU for each kind of core. */
#define CORE_PMUS_MAX 4

/* What the probe looks at. Tests supply their own. */
struct pmu_machine {
	const char *architecture;
	const char *devices_path;
	const char *cpuinfo_path;
	int (*open)(const struct perf_event_attr *attr, struct event_target target);
};

struct pmu {
	const char *name;
	bool typed; /* Entries carry their PERF_BR_* type. */

	/* One event for each core PMU, without a period. A CPU refuses the others' with ENOENT. */
	struct perf_event_attr attrs[CORE_PMUS_MAX];
	size_t n_attrs;

	double ns_per_unit; /* How much CPU time one count of the event took during the probe. */
	uint64_t min_period;
};

/* On failure @ret_why is a static phrase that gives the cause. Takes at most 20 ms for each way. */
int pmu_probe(const struct pmu_machine *machine, bool kernel_branches, struct pmu *ret,
	      const char **ret_why);

/*
 * Opens each of @attrs that @target's CPU, or any CPU for a thread, takes, and adds it to @set. On
 * failure @set may have grown.
 */
int pmu_open_events(int (*open)(const struct perf_event_attr *, struct event_target),
		    const struct perf_event_attr *attrs, size_t n_attrs, struct event_target target,
		    struct event_set *set);
