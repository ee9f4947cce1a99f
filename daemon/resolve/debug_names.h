/*
 * Names what history has counted in a stripped file, once its debug file turns up.
 *
 * Where a table has no name for an address, it has the bounds of the code around it, and facts
 * about the file (profile/stripped.h). So a worker need read only dictionaries: once after perfd
 * starts, to list the files that lack names, and whenever a debug file is found, to list the code
 * that it should name.
 */
#pragma once

#include "resolve/drafts.h"
#include "symbols/elf/debug_files.h"

struct debug_names {
	struct debug_files files; /* resolver_init() fills in all but `found` and `context`. */
	struct drafts *drafts;
	struct store *const **stores; /* Point to the resolver's `stores` and `n_stores`. */
	const size_t *n_stores;	      /* The always-on store is the first. */

	enum {
		HISTORY_UNREAD,
		HISTORY_READING,
		HISTORY_READ,
	} history;
	bool is_closing;
};

void debug_names_init(struct debug_names *names);

/* Starts whatever search for debug files is due. With @is_asked, a query waits for names. */
void debug_names_search(struct debug_names *names, bool is_asked);

/* Adds to @target what @need's debug file says of the @size bytes at @location. */
void debug_names_add(struct drafts *drafts, const struct name_target *target,
		     const struct debug_need *need, uint64_t location, uint64_t size);
