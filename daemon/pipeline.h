/*
 * Joins the stages, and owns them:
 *
 *     source -> process -> unwind -> resolve -> store
 *
 * A source's samples find their process, get their stacks and names, and are counted. Queries
 * (query/query.h) read the store, and know nothing of the stages before it.
 */
#pragma once

#include "process/newcomers.h"
#include "recordings.h"
#include "regions/regions.h"
#include "settings.h"

struct pipeline {
	sd_event *event;
	struct cap caps[N_CAPS];
	struct source *source;
	struct sink sink;
	struct reader_pool *readers;
	struct workers *workers;
	struct process_table processes;
	struct newcomers newcomers;
	struct modules modules;
	struct kernel_symbols kernel;
	struct map_context maps;
	struct regions regions;
	struct resolver resolver;
	struct ledger ledger;
	struct store *store; /* Of always-on sampling, or of the files that are replayed. */
	struct recordings recordings;

	uid_t root_uid;	 /* A user who has root's rights too: in a replay, the one who runs it. */
	gid_t admin_gid; /* As in struct settings. */
	int64_t start_time_ms;

	uint64_t batch_ns; /* On the samples' clock. */
	uint64_t tidied_ns;
	uint64_t to_realtime_ns; /* The process table's, when the stores were last told the time. */
	struct replay_file *replay_file;
};

/* Like the functions below, it logs its failures. Without a source, tests can feed its `sink`. */
int pipeline_new(sd_event *event, const struct settings *settings, const struct process_host *host,
		 struct pipeline **ret);

/* Counts the last samples, and waits until the disk has them. */
void pipeline_free(struct pipeline *pipeline);
DEFINE_CLEANUP(struct pipeline *, pipeline_free)

/* Starts sampling. History goes to @state_dir, unless that is NULL. */
int pipeline_start(struct pipeline *pipeline, const struct settings *settings,
		   const char *state_dir);

/* On failure, the old settings stay. */
int pipeline_configure(struct pipeline *pipeline, const struct settings *settings);

/* Takes in what the source has waiting, unless the last batch is younger than @age_ns. */
void pipeline_catch_up(struct pipeline *pipeline, uint64_t age_ns);

/* Runs the event loop until the readers are idle. Only a replay can afford this. */
void pipeline_settle(struct pipeline *pipeline);

/* What a reader process does. */
extern const reader_task_fn reader_tasks[N_READER_TASKS];
