/*
 * Fetches files from the debuginfod servers in $DEBUGINFOD_URLS, and does nothing without that.
 *
 * The daemon has no network. So perfctl downloads into its user's own cache, and then tells the
 * daemon to look there.
 */
#pragma once

#include "perfctl/client.h"

enum fetched {
	FETCH_DEBUG_FILE,
	FETCH_PROGRAM,
};

bool debuginfod_is_wanted(void);

/*
 * Sets @ret to the file's path in the cache, to be freed. @build_id may be NULL, and @name is for
 * messages. Returns -ENOENT if there is none to be had, and reports any other error.
 */
int debuginfod_fetch(enum fetched what, const char *build_id, const char *name, char **ret);

/*
 * Fetches the debug file of each stripped file whose nameless code is on at least @min_share of the
 * stacks of @selection, and has the daemon read them. After a failure the code stays nameless.
 */
void debuginfod_name_samples(struct client *client, struct call selection, double min_share);
