/* The CPU's own events, by libpfm4's names. */
#pragma once

#include "util.h"

struct pmu_event {
	const char *pmu;
	const char *name; /* With a unit mask, if it takes one. */
	const char *description;
	uint64_t raw_code;
	bool is_local; /* The PMU is this machine's. */
};

/*
 * Visits each event that a raw code can express, of the core PMU called @pmu, or of this machine's
 * if that is NULL. Returns how many PMUs matched, or -ELIBACC if libpfm4 is not installed.
 */
int pmu_events_visit(const char *pmu, void (*visit)(const struct pmu_event *event, void *context),
		     void *context);

/* Prints the names of the core PMUs that libpfm4 knows, on one line. */
void pmu_events_print_pmus(FILE *file);
