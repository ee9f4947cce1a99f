/* What several unit tests and fuzzers build their input from. */
#pragma once

#include "pipeline.h"
#include "symbols/jit/perf_map.h"

/* A memory file that holds @data. */
int file_with(const void *data, size_t size);

struct name_fixture {
	struct cap cap;
	struct name_store names;
};

struct name_fixture *name_fixture_new(void);

/* Aborts if any name or table is still held. */
void name_fixture_free(struct name_fixture *fixture);
DEFINE_CLEANUP(struct name_fixture *, name_fixture_free)

/* Reads @text from @progress on, as a reader would, and adds it to @map. */
void map_read_text(struct perf_map *map, struct name_store *names, struct map_progress *progress,
		   const void *text, size_t size, bool writer_is_done);

/* A pipeline as for a replay, to be fed through its sink. Its readers never run. */
struct pipeline *fixture_pipeline_new(void);
void fixture_pipeline_free(struct pipeline *pipeline);
DEFINE_CLEANUP(struct pipeline *, fixture_pipeline_free)

void feed_mapping(struct pipeline *pipeline, pid_t pid, uint64_t start, uint64_t end,
		  const char *path);
void feed_sample(struct pipeline *pipeline, pid_t pid, uint64_t second,
		 const struct branch *branches, size_t n_branches);

/* Counts the samples that wait for a reader. */
void feed_end(struct pipeline *pipeline);

#define TYPED(type) ((uint64_t)(type) << BRANCH_TYPE_SHIFT)
