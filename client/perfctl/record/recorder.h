/*
 * Has perfd record a command, processes or a cgroup, for `record` and `optimize`.
 *
 * A recorder starts a recording through /v1/recordings, runs the command (command.h), polls for
 * progress, and stops it. The caller then exports it as any other selection. The command's exit
 * status is passed on, and a recording that cannot be exported is saved whole (rescue.c).
 *
 * Opening perf events in perfctl was rejected: it would need privileges, and a second copy of the
 * daemon's unwinding and naming.
 */
#pragma once

#include "perfctl/export/exporter.h"
#include "perfctl/record/command.h"
#include "perfctl/selection.h"

/* clang-format off */
#define RECORDER_OPTIONS \
	{ "duration", "TIME", "Stop after this long, such as 30s or 5m", 'd' }, \
	{ "frequency", "HZ", "Samples a second of CPU time (default: up to 4999)", 'F' }, \
	{ "instructions", "N", \
	  "Instructions that the software source follows from each sample to find branches, " \
	  "16 to 1024 (default 1024, or 16 if the format has only stacks)", 0 }
/* clang-format on */

struct recorder {
	/* The caller sets these. */
	struct invocation *invocation;
	struct exporter *exporter; /* Its format must be set. The recorder adds to its `leads`. */
	const struct selection *selection; /* Without a command, its pids or cgroup are recorded. */
	char **arguments;		   /* The command, or NULL. */

	struct command command;
	uint64_t duration_ns; /* Or 0. */
	char id[24];
	json_object *state; /* The last reply of /v1/recordings. */
	uint64_t next_log_ns;
	bool line_is_open;
};

/* Whether exactly one of a command, --pid and --cgroup was given. */
bool recorder_has_one_target(const struct recorder *recorder);

/* These report a failure, and return an exit status. */

/* Reads the options, and finds the program that is to be recorded. */
int recorder_prepare(struct recorder *recorder);

/* Records to the end. The command may still be running afterwards. */
int recorder_run(struct recorder *recorder);

/* The parameters that select what has been recorded. */
struct call recorder_selection(const struct recorder *recorder);

/*
 * Saves all of a finished recording that the caller may see, near @output, and says where. This is
 * for when it could not be used as planned.
 */
void recorder_rescue(struct recorder *recorder, const char *output);

/* Frees the recording in perfd, waits for the command, and returns its exit status. */
int recorder_finish(struct recorder *recorder);

void recorder_deinit(struct recorder *recorder);
