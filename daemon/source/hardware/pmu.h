/*
 * Finds out whether this machine's PMU records branch stacks, and which event makes it do so.
 *
 * The kernel is asked, not the CPU's model: each known way is tried on the calling thread until one
 * both opens and delivers branches.
 */
#pragma once

#include "source/live/events.h"

/* As uname(2) spells it. */
#if defined(__x86_64__)
#define NATIVE_ARCHITECTURE "x86_64"
#elif defined(__aarch64__)
#define NATIVE_ARCHITECTURE "aarch64"
#elif defined(__powerpc64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define NATIVE_ARCHITECTURE "ppc64le"
#else
#define NATIVE_ARCHITECTURE "unknown"
#endif

/* A hybrid CPU has a PMU for each kind of core. */
#define CORE_PMUS_MAX 4

/* What the probe looks at. Tests supply their own. */
struct pmu_machine {
	const char *architecture;
	const char *devices_path;
	const char *cpuinfo_path;
	int (*open)(const struct perf_event_attr *attr, struct event_target target);
	struct event_reading (*read)(int fd);
};

const struct pmu_machine *pmu_this_machine(void);

struct pmu {
	const char *name;
	int (*open)(const struct perf_event_attr *attr, struct event_target target);
	bool typed;	   /* Entries carry their PERF_BR_* type. */
	bool is_exclusive; /* A CPU runs one event with branches at a time, whatever its filter. */
	bool is_busy;	   /* Another tool had the recorder, so no branch has been seen yet. */

	/*
	 * One event for each core PMU, without a period. A CPU refuses the events of other core
	 * PMUs with ENOENT. The event of cores without a recorder asks for no branches.
	 */
	struct perf_event_attr attrs[CORE_PMUS_MAX];
	size_t n_attrs;

	double ns_per_unit; /* How much CPU time one count of the event took during the probe. */
	double wipe_ns;	    /* An estimate of what the recorder adds to a context switch. */
};

/* On failure @ret_why is a static phrase that gives the cause. Takes at most 20 ms for each way. */
int pmu_probe(const struct pmu_machine *machine, bool kernel_branches, struct pmu *ret,
	      const char **ret_why);

/* Changes the filter without a probe, which on Intel could not run beside the old events. */
void pmu_set_kernel_branches(struct pmu *pmu, bool kernel_branches);

/*
 * Opens those of `attrs` that @target's CPU accepts, or all for a thread, and adds them to @set. On
 * failure @set may have grown.
 */
int pmu_open_events(const struct pmu *pmu, struct event_target target, struct event_set *set);

/*
 * Makes the kernel put all of @cpu's events on its PMU again. The branch filter is that of the
 * event added last, so without this, perfd's could stay in force after perfd's event is closed.
 */
void pmu_restore_filter(const struct pmu *pmu, int cpu);
