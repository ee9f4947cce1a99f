/*
 * Performance counters for the calling thread: open a group, take snapshots, subtract them.
 *
 * An event that the machine lacks or the kernel refuses does not fail the group. Its value is
 * PERFD_UNAVAILABLE, never 0. Functions that return int give 0 or a negative errno.
 */
#ifndef PERFD_COUNTERS_H
#define PERFD_COUNTERS_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PERFD_COUNTERS_MAX 16
#define PERFD_UNAVAILABLE UINT64_MAX

struct perfd_counters;

/* Raw readings, of use only to perfd_counters_subtract(). */
struct perfd_snapshot {
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t values[PERFD_COUNTERS_MAX];
};

struct perfd_counts {
	/* In the order of the group's events. Those past its end are PERFD_UNAVAILABLE. */
	uint64_t values[PERFD_COUNTERS_MAX];
	/* The share of the time that the group counted. Below 1, values are scaled estimates. */
	double coverage;
};

struct perfd_aggregate {
	struct perfd_counts min;
	struct perfd_counts median; /* The lower one, for an even number of runs. */
	struct perfd_counts max;
};

/*
 * Starts counting @events, a list such as "cycles,instructions,page-faults,r00c0". An event counts
 * in user mode, or as a suffix of ":u", ":k" or ":uk" says. Fails with -EINVAL for a name that is
 * not known, and -E2BIG for more than PERFD_COUNTERS_MAX.
 */
int perfd_counters_open(const char *events, struct perfd_counters **ret);
void perfd_counters_close(struct perfd_counters *group);

size_t perfd_counters_size(const struct perfd_counters *group);
const char *perfd_counters_name(const struct perfd_counters *group, size_t index);

/* 0 if the event is counting, else why not: -ENOENT for no such hardware, -EACCES and so on. */
int perfd_counters_error(const struct perfd_counters *group, size_t index);

/*
 * Uses rdpmc where the kernel allows it, else one read(). Only the thread that opened @group may
 * ask: another thread, or a child of fork(), gets -ESRCH. A failure leaves every value unavailable.
 */
int perfd_counters_snapshot(const struct perfd_counters *group, struct perfd_snapshot *ret);

void perfd_counters_subtract(const struct perfd_snapshot *after,
			     const struct perfd_snapshot *before, struct perfd_counts *ret);

/* Takes each event by itself, over the runs in which it was available. */
int perfd_counters_aggregate(const struct perfd_counts *runs, size_t n_runs,
			     struct perfd_aggregate *ret);

/* Prints a line for each event: its value, or "unavailable" and why. */
int perfd_counters_print(const struct perfd_counters *group, const struct perfd_counts *counts,
			 FILE *stream);

#ifdef __cplusplus
}
#endif

#endif
