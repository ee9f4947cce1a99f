/*
 * Files in memory, for what tool_run()'s programs read and write. Nothing is left behind however
 * perfctl ends.
 */
#pragma once

#include "util.h"

struct scratch {
	FILE *file;
	char path[32]; /* /proc/self/fd/N. Child processes inherit that descriptor. */
};

/* These return 0 or a negative errno. */
int scratch_init(struct scratch *scratch);
void scratch_deinit(struct scratch *scratch);

/* Writes all that @scratch holds to @out. */
int scratch_copy(struct scratch *scratch, FILE *out);
