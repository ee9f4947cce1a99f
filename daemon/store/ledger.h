/*
 * The running totals since perfd started: in all, by program name, and for each recent run. Older
 * runs are folded: added up into one run with PID_FOLDED for each program name, user and cgroup.
 *
 * They are sums of the same totals that go into epochs. They are kept at hand because counters in
 * /metrics must never fall, and because `top` should not merge all of history once a second.
 */
#pragma once

#include "base/cap.h"
#include "base/hash.h"
#include "profile/table.h"

/* A process between two execs. Its strings are its own, and NULL where they are unknown. */
struct run {
	/* Ranking thousands of runs reads only the first few words of each. */
	pid_t pid;
	uid_t uid;
	int64_t run_ms; /* The times are as in struct series. */
	struct counts total;

	int64_t start_ms;
	int64_t end_ms;
	uid_t owner;
	const char *comm;
	const char *exe;
	const char *cgroup;
	const char *unit;
	const char *thread; /* Only in a list by threads. */
	bool has_regions;
	bool was_sampled;

	unsigned int n_refs;
	uint32_t place;	    /* In the ledger's `runs`, plus 1; or 0 if it is not listed. */
	struct run *folded; /* While it is not listed: the folded run that includes its totals. */
	char *strings;
};

/* The totals of one program name, which are the labels of /metrics. */
struct comm_total {
	char comm[16];
	int64_t last_ms;
	struct counts total;
	UT_hash_handle hh;
};

struct folded_run {
	struct run run;
	UT_hash_handle hh;
	char key[]; /* Its uid, owner, comm, cgroup and unit, as text. */
};

struct ledger {
	struct cap *comm_cap;
	struct counts total;
	struct comm_total *comms;
	struct counts other_comms; /* Of the program names beyond the cap on metric_comms. */

	struct run **runs;
	size_t n_runs;
	size_t capacity;

	struct folded_run *folded;
	bool is_partial; /* The limits on folded runs have left some samples in no run at all. */
};

/* Returns NULL without memory. */
struct run *run_new(pid_t pid, int64_t start_ms, int64_t run_ms);

static inline struct run *run_ref(struct run *run)
{
	run->n_refs++;
	return run;
}

void run_unref(struct run *run);
DEFINE_CLEANUP(struct run *, run_unref)

/* Returns 0, or -ENOMEM with the old strings left as they were. */
int run_describe(struct run *run, const char *comm, const char *exe, const char *cgroup,
		 const char *unit);

void ledger_deinit(struct ledger *ledger);

/* Adds @run to `runs`, or removes and folds it. Each does nothing if that is so already. */
void ledger_list(struct ledger *ledger, struct run *run);
void ledger_unlist(struct ledger *ledger, struct run *run);

/* Adds counts that were made at @time_ms. */
void ledger_add(struct ledger *ledger, struct run *run, const struct counts *counts,
		int64_t time_ms);

/* Frees the labels of program names that have been idle for an hour. */
void ledger_age(struct ledger *ledger, int64_t now_ms);

/* The newest listed run with @pid, and with @start_ms and @run_ms unless they are 0; or NULL. */
struct run *ledger_find(const struct ledger *ledger, pid_t pid, int64_t start_ms, int64_t run_ms);
