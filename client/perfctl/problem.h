/* Why something failed, in words for the user, for code that does not print. */
#pragma once

#include "util.h"

struct problem {
	char text[2048]; /* Not yet terminal-safe. */
};

/* Returns -EINVAL, for the caller to pass on. */
int problem_set(struct problem *problem, const char *format, ...) PRINTF(2);

/* What was set, or else what the errno @error means. */
const char *problem_text(const struct problem *problem, int error);
