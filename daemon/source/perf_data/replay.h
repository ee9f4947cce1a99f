/* Plays a perf.data file into a sink. docs/replay.md says what it takes. */
#pragma once

#include "source/source.h"

struct replay_summary {
	char architecture[32];
	unsigned int frequency_hz;
	unsigned int n_cpus;
	uint64_t n_lost;
	bool truncated;
};

/* Takes over @fd, which may be a pipe. Logs the cause of a failure, calling the file @name. */
int replay(int fd, const char *name, const struct sink *sink, struct replay_summary *ret);
