/*
 * What can be learnt about processes beyond their events. For a live source that is /proc and this
 * machine's clocks. For a perf.data it is next to nothing, and the time is that of its last event.
 */
#pragma once

#include "process/procfs.h"
#include "reader/target.h"

struct process;
struct process_table;

enum liveness {
	PROCESS_RUNS,
	PROCESS_IS_GONE,
	PROCESS_CANNOT_TELL,
};

struct process_host {
	bool can_scan; /* Whether a process's mappings can be read from it. */

	/* Now, on the samples' clock. */
	uint64_t (*now_ns)(const struct process_table *table);

	/* Sets the table's offsets between clocks. */
	void (*read_clocks)(struct process_table *table);

	/* Converts the samples' clock to that of files' times; or gives 0 if they are unrelated. */
	uint64_t (*file_time_ns)(const struct process_table *table, uint64_t time_ns);

	int (*read_status)(pid_t pid, struct procfs_status *ret);
	enum liveness (*liveness)(pid_t pid);

	/* How a reader finds the process's files. */
	struct target (*target)(const struct process *process);
};
