/* Which samples a query is about: whose, from when, and what the viewer may see of them. */
#pragma once

#include "profile/recording_file.h"
#include "store/ledger.h"

#define SELECTION_PIDS_MAX 256

/*
 * A series is selected if it matches all that is given. The strings are borrowed, and an empty one
 * matches the series that have no such name.
 */
struct selection {
	pid_t pids[SELECTION_PIDS_MAX]; /* Any of them. */
	size_t n_pids;
	int64_t start_ms; /* Unless 0, these tell apart the processes of one pid, */
	int64_t run_ms;	  /* and the programs that one process ran. */
	uid_t uid;	  /* Or UID_UNKNOWN for any. */
	const char *comm;
	const char *thread;
	const char *cgroup; /* With those below it, unless it ends with "/.". */
	const char *unit;
	const char *container; /* The start of its id, or the whole. */
	const char *pod;       /* The same, of its uid. */

	struct span range; /* All zeros for the time since perfd started. */

	/* Anyone sees totals. Code is shown to its owner, and the kernel's only with `sees_all`. */
	bool sees_all;
	uid_t viewer;
};

#define SELECTION_ALL ((struct selection){ .uid = UID_UNKNOWN, .sees_all = true })

/* Whether it names a pid, a start time or a run, none of which a folded run has. */
bool selection_is_by_process(const struct selection *selection);

/* Whether it leaves out any process. */
bool selection_is_filtered(const struct selection *selection);

/* Tests the filters only. selection_may_see() tests the viewer's rights. */
bool selection_matches(const struct selection *selection, const struct run *run);

static inline bool selection_may_see(const struct selection *selection, uid_t owner)
{
	return selection->sees_all || owner == selection->viewer;
}

/* Sets what @run shares with a series. Its strings are borrowed from @table. */
void run_from_series(struct run *run, const struct table *table, const struct series *series);
