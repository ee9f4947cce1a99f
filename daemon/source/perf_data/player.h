/* Plays a perf.data file into a sink. docs/replay.md says what it takes. */
#pragma once

#include "source/settings.h"

/* Takes over @fd, which may be a pipe. Logs the cause of a failure, calling the file @name. */
int perf_data_play(int fd, const char *name, const struct sink *sink, struct replay_summary *ret);
