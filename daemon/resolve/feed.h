/* What the resolver keeps for one process: its runs, and its samples that have to wait. */
#pragma once

#include "process/table.h"
#include "store/store.h"

/* A process that execs more often than this has only its latest runs listed. */
#define LISTED_RUNS_MAX 16

/* A sample waits this long for its process's mappings and files. */
#define FILES_LATE_NS (10 * NS_PER_S)

struct feed {
	struct resolver *resolver;
	struct process *process;
	uint64_t began_ns;
	uint64_t version; /* Changes whenever the meaning of its addresses may have. */

	struct run **runs; /* Oldest first. */
	size_t n_runs;
	struct run *run; /* The last of those while the process runs that program; else NULL. */
	struct described {
		char comm[16];
		const char *exe;
		const struct cgroup *cgroup;
		uid_t uid, owner;
	} described; /* The process's attributes when they were last copied to `run`. */
	bool is_worth_remembering;

	struct waiting *queue;
	bool is_behind;		/* feed_drain() ran out of time before the end of `queue`. */
	size_t n_queued_behind; /* Samples that have been queued since then. */
	struct code *awaited;	/* The file that the first queued sample waits for, or NULL. */
	/* Perf maps have been asked for on behalf of samples up to then. */
	uint64_t asked_until_ns;
	uint64_t late_before_ns; /* Samples before then are too old for the perf maps to name. */
	uint64_t n_samples;

	/* Since the last batch: */
	bool was_sampled;
	bool ran_jit_code;

	/* For late_names.h: */
	bool has_unnamed;
	bool has_unnamed_jit;
	bool wants_names;
	bool has_late_functions; /* A jitdump has described code after its samples were counted. */
	uint64_t naming_due_ns;
	uint64_t unnamed_ns; /* The time of the last sample in unnamed JIT code. */
	unsigned int n_namings;
	struct holding naming_turn; /* In the resolver's `naming_turns`, while it has namings. */
	int64_t named_until_ms;

	struct feed *prev, *next; /* In the resolver's `watched`. */
};

/* Finds or makes the feed of @process. Returns NULL without memory. */
struct feed *feed_of(struct resolver *resolver, struct process *process);

/* Changes `version`, so that locators look the process's addresses up again. */
void feed_renew(struct feed *feed);

/* Adds @feed to the resolver's `watched`, which holds a reference to its process; or removes it. */
void feed_watch(struct feed *feed);
void feed_unwatch(struct feed *feed);

/*
 * Lists @run, which @feed has begun, unless LISTED_RUNS_MAX has since pushed it out of `runs`:
 * nothing would then unlist it.
 */
void feed_list_run(const struct feed *feed, struct ledger *ledger, struct run *run);

/* Returns the run of the program that the process runs now, up to date; or NULL without memory. */
struct run *feed_current_run(struct feed *feed, struct ledger *ledger, uint64_t time_ns);

/* Copies the process's attributes to `run`. Returns whether any has changed. */
bool feed_describe_run(struct feed *feed);

/* Sets @run's user, owner and texts to those of @process now. The texts are borrowed. */
void run_borrow_from_process(struct run *run, const struct process *process);
