/*
 * Names what history has counted in a stripped file, once its debug file turns up.
 *
 * Where a table has no name for an address, it has the bounds of the code around it, and facts
 * about the file (profile/stripped.h). So a worker need read only dictionaries: once after a start,
 * for the files that still lack names, and after a find, for the code that needs them.
 */
#pragma once

#include "resolve/drafts.h"
#include "symbols/elf/debug_files.h"

struct debug_names {
	struct debug_files files; /* Its owner fills in all but `found` and `context`. */
	struct drafts *drafts;
	struct store *const **stores; /* Leads to those that are being counted into, */
	const size_t *n_stores;	      /* the always-on one first. */

	enum {
		HISTORY_UNREAD,
		HISTORY_READING,
		HISTORY_READ,
	} history;
	bool is_closing;
};

void debug_names_init(struct debug_names *names);

/* Starts whatever search is due. With @is_asked, somebody waits for names. */
void debug_names_search(struct debug_names *names, bool is_asked);

/* Adds to @target what @need's debug file says of the @size bytes at @location. */
void debug_names_add(struct drafts *drafts, const struct name_target *target,
		     const struct debug_need *need, uint64_t location, uint64_t size);
