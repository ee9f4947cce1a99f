/* Fills a pipeline from files, in place of sampling. docs/replay.md says which it takes. */
#pragma once

#include "pipeline.h"

/*
 * Reads all of the perf.data and recording files at @paths, where "-" is standard input, and adds
 * them up. It logs its failures.
 */
int replay_files(struct pipeline *pipeline, const char *const *paths, size_t n_paths);
