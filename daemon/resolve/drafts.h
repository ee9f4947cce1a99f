/*
 * Puts function names into tables, and has the mangled ones demangled.
 *
 * Demangling a whole library takes several times as long as loading it, few of its functions are
 * ever sampled, and only the sandbox may do it. So a function enters its table under its mangled
 * name, and a draft notes it. Every few seconds, and before any query, the drafts are demangled and
 * the names replaced. If the table has been sealed meanwhile, they go on a shelf, and from there
 * into the store as a block of names alone.
 */
#pragma once

#include "reader/pool.h"
#include "store/store.h"
#include "symbols/demangler.h"

struct drafts {
	/* resolver_init() sets these. */
	struct reader_pool *readers;
	const struct cap *symbol_cap;

	struct demangled_names demangled;
	struct draft *all;
	struct shelf *shelves;
};

/* A table that is being given names. */
struct name_target {
	struct store *store;
	uid_t uid;
	struct table *table;
	uint64_t serial;  /* Of that open table, or 0 for a shelf's table. */
	int64_t since_ms; /* The names are for samples from then on. */
};

/* Call it once the readers have gone. */
void drafts_deinit(struct drafts *drafts);

/* @origin is that of the file that gave @name. */
void drafts_add_function(struct drafts *drafts, const struct name_target *target,
			 struct function function, const char *name, uint64_t origin);

/*
 * A target for the names of what @uid has had counted in @store since @since_ms. It is valid until
 * the shelves are next published. Its `table` is NULL without memory.
 */
struct name_target drafts_shelf(struct drafts *drafts, struct store *store, uid_t uid,
				int64_t since_ms);

/* Has all drafts demangled. */
void drafts_flush(struct drafts *drafts);

/* Whether a draft that was flushed between those times is still being demangled. */
bool drafts_are_pending(const struct drafts *drafts, uint64_t since_ns, uint64_t until_ns);

/* Adds the shelves that were begun before @before_ns to their stores. */
void drafts_publish(struct drafts *drafts, uint64_t before_ns);

/* Flushes and publishes after the event loop has ended. It waits up to a second. */
void drafts_finish(struct drafts *drafts);
