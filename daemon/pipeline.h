/* Joins the stages: a source's samples find their process, get their names, and are counted. */
#pragma once

#include "profiles/profiles.h"
#include "regions/regions.h"
#include "settings.h"
#include "stats/stats.h"

struct pipeline {
	sd_event *event;
	struct cap caps[N_CAPS];
	struct source *source;
	struct sink sink;
	struct reader_pool *readers;
	struct process_table processes;
	struct modules modules;
	struct map_context maps;
	struct stats stats;
	struct regions regions;
	struct profiles profiles;

	uint64_t start_ns; /* These three are on the samples' clock. */
	uint64_t batch_ns;
	uint64_t tidied_ns;
	int64_t start_time_ms;
	char architecture[32]; /* Of the data. */
	struct replay_file *replay_file;
	struct process **forks; /* This batch's children of JIT processes. */
	size_t n_forks;
	size_t forks_capacity;
};

/* Like the functions below, it logs its failures. Without a source, tests can feed its `sink`. */
int pipeline_new(sd_event *event, const struct settings *settings, bool live,
		 struct pipeline **ret);
void pipeline_free(struct pipeline *pipeline);
DEFINE_CLEANUP(struct pipeline *, pipeline_free)

/* Starts sampling, or reads all of @replay if the pipeline is not live. */
int pipeline_start(struct pipeline *pipeline, const struct settings *settings, const char *replay);

/* On failure, the old settings stay. */
int pipeline_configure(struct pipeline *pipeline, const struct settings *settings);

/* Takes in what the source has waiting, unless the last batch is younger than @age_ns. */
void pipeline_catch_up(struct pipeline *pipeline, uint64_t age_ns);

/* Now, on the samples' clock. A replay stands still at its end. */
uint64_t pipeline_now(const struct pipeline *pipeline);

/* A time on the samples' clock as milliseconds since 1970. A replay ends when it was read. */
int64_t pipeline_time_ms(const struct pipeline *pipeline, uint64_t time_ns);

/* What a reader process does. */
extern const reader_task_fn reader_tasks[N_READER_TASKS];
