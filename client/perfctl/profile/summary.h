/* What an export says once its file is written: how much profile there is, and what to run next. */
#pragma once

#include "perfctl/formats/format.h"

/* Prints to stderr, and under --json also a document to stdout. Returns an exit status. */
int summary_show(struct invocation *invocation, const struct format *format,
		 const struct profile_data *data, const char *path);
