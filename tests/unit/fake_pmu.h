/*
 * Fake PMU drivers. Each refuses what its model in Linux refuses, with the same error, and lets an
 * event run only where its model would.
 *
 * A probe's event is a file that holds one sample. Any other is a real timer, which runs a BPF
 * program as the PMU's event would, but has no branches.
 */
#pragma once

#include "source/hardware/pmu.h"

enum fake_driver {
	FAKE_INTEL,  /* Events share the recorder if their hardware filters are equal. */
	FAKE_HYBRID, /* The same, with large cores from CPU 0 and small ones from CPU 2. */
	FAKE_LBR_V2, /* All events run. */
	FAKE_BRS,    /* One event with branches runs. */
	FAKE_BRBE,
	FAKE_BRBE_ON_SOME, /* Only the cores from CPU 0 have it, and not those from CPU 2. */
	FAKE_BHRB,
	FAKE_NO_RECORDER,
	FAKE_NO_PMU,
	FAKE_SILENT,
	FAKE_FORBIDDEN,
};

#define FILTER_ANY_USER (PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER)
#define FILTER_USER_CALLS (PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_USER)

/* What else goes on in the machine. Tests change it at will. */
extern struct fake_world {
	uint64_t cpu_wide_filter; /* Of another tool's event on every CPU, or 0. */
	bool is_pinned;		  /* That event displaces any that conflicts with it. */
	bool traces;		  /* Intel PT is in use. */
	bool has_mediated_guest;
	bool small_cores_are_offline;
	bool has_real_timers; /* Which need root. */
	uint64_t last_filter; /* The drivers set it: that of the event that was added last. */
} fake_world;

/* Resets the world, and makes the machine's files. They last until fake_pmu_end(). */
const struct pmu_machine *fake_pmu_begin(enum fake_driver driver, const char *architecture,
					 const char *cpuinfo);
void fake_pmu_end(void);

/* Takes the small cores of a hybrid CPU offline. */
void fake_pmu_unplug(void);

/* Whether a task's event with @filter would run beside the CPUs' events that are open. */
bool fake_pmu_would_run(uint64_t filter);

/* Whether KVM would start a guest with a mediated PMU beside the events that are open. */
bool fake_pmu_admits_guest(void);
