/* Reads times of day as people write them for journalctl. docs/perfctl.md lists the spellings. */
#pragma once

#include "util.h"

struct time_error {
	char text[256]; /* The cause, to follow "'TEXT' ". */
};

/*
 * Gives milliseconds since 1970. A time without a zone is local, and one without a date is on the
 * day of @now_ms. Returns 0 or -EINVAL. It may set $TZ for a moment, so it is not for threads.
 */
int time_parse(const char *text, int64_t now_ms, int64_t *ret_ms, struct time_error *error);
