/* What the resolver keeps for one process: its program runs, and its samples that have to wait. */
#pragma once

#include "process/table.h"
#include "store/store.h"

/* A process that execs more often than this has only its latest runs listed. */
#define LISTED_RUNS_MAX 16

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
	} described; /* What `run` was last told. */
	bool is_worth_remembering;

	struct waiting *queue;
	bool is_behind;		/* Its last turn ended with samples left that may be ready, */
	size_t n_queued_behind; /* and so many have joined them since. */
	struct code *awaited;	/* If set, the first of the queue needed its tables. */
	uint64_t
		asked_until_ns; /* Perf maps have been asked for on behalf of samples up to then. */
	uint64_t late_before_ns; /* Perf maps have changed too much since samples before then. */
	uint64_t n_samples;

	/* Since the last batch: */
	bool was_sampled;
	bool ran_jit_code;

	/* For late_names.h: */
	bool has_unnamed;
	bool has_unnamed_jit;
	bool wants_names;
	bool has_late_functions; /* A jitdump's, which will be used at `naming_due_ns`. */
	uint64_t naming_due_ns;
	uint64_t unnamed_ns; /* The time of the last sample in unnamed JIT code. */
	unsigned int n_namings;
	int64_t named_until_ms;

	struct feed *prev, *next; /* Among those that the resolver looks at after each batch. */
};

/* Returns the run of the program that the process runs now, up to date; or NULL without memory. */
struct run *feed_current_run(struct feed *feed, struct ledger *ledger, uint64_t time_ns);

/* Returns whether anything about that run has changed. */
bool feed_describe_run(struct feed *feed);

/* Sets @run's user, owner and texts to those of @process now. The texts are borrowed. */
void run_borrow_from_process(struct run *run, const struct process *process);
