/*
 * The store: every sample is counted here once, and sealed rather than forgotten.
 *
 * The problem. Samples come for ever, memory is small, and the question that matters is about a
 * minute that nobody watched. One user's flood must not erase another's evidence.
 *
 * The data. Each user has an open table (profile/table.h), with an epoch for each second. When its
 * time is up or the open tables are full, it is sealed: compressed into a block, which goes into
 * the catalog and from there to the disk, if there is one. With age, and under a cap, upkeep merges
 * blocks into coarser ones. Always-on sampling has one store, and each recording has another.
 *
 * The invariants.
 *  - A sample is in exactly one table or block of the catalog.
 *  - A block holds one user's samples, so a cap can take from the user with the most bytes, and
 *    from nobody else.
 *  - Only the loop's thread changes anything. Workers read snapshots.
 *  - Whatever a cap has deleted or reduced is recorded, and answers report it as an enum gap.
 *
 * Live hash tables that drop their coldest rows are simpler. They were rejected because they have
 * no time axis, and take 70 bytes for a row that is sealed in four.
 */
#pragma once

#include "predict/predictor.h"
#include "store/hits.h"
#include "store/upkeep.h"

/* A crash may lose a minute, and this leaves 10 s of that for writing. It divides five minutes. */
#define SEAL_INTERVAL_MS (50 * MS_PER_S)

struct store_settings {
	struct workers *workers;
	bool has_contexts;

	/* For always-on sampling. */
	struct cap *edge_cap;	/* On its open tables. */
	struct cap *memory_cap; /* On its blocks in memory. */
	struct cap *disk_cap;
	struct ledger *ledger;

	/* For a recording, which has no such caps: the limits of caps of its own. */
	uint64_t edge_limit;
	uint64_t memory_limit;
};

/* One user's table that is being counted into. */
struct open_table {
	uid_t uid;
	uint64_t serial; /* No other table of any store has had it. */
	struct table *table;
	struct tallies tallies;
	struct run **runs; /* By series. */
	size_t runs_capacity;
	uint64_t n_samples;
	size_t n_edges; /* As counted against the cap. */
	size_t n_bytes;
	UT_hash_handle hh;
};

struct store {
	struct store_settings settings;
	struct open_table *open;
	size_t n_open_bytes;
	size_t n_tally_bytes; /* What tallies have allocated since store_close_tallies(). */
	struct hit_sums sums;
	struct rows spare_rows; /* Lent to each tally while it is being closed. */
	struct catalog catalog;
	struct upkeep upkeep;
	struct disk *disk;
	struct predictor *predictor; /* NULL until a sample needs it. */

	unsigned int measured; /* By any sample since its start; enum measured. */
	char architecture[32];
	unsigned int gaps; /* The enum gap bits of the recording files that were added. */
	uint64_t n_failed_allocations;

	struct cap own_edge_cap;
	struct cap own_memory_cap;
	uint64_t last_serial;
	size_t n_sealing;
	int64_t sealed_ms; /* When tables were last sealed for their age. */
	int64_t tidied_ms;
	unsigned int n_refs;
};

/* Returns NULL without memory. */
struct store *store_new(struct store_settings settings);

static inline struct store *store_ref(struct store *store)
{
	store->n_refs++;
	return store;
}

/* The last reference waits for sealing and upkeep. With a disk, call store_flush() first. */
void store_unref(struct store *store);
DEFINE_CLEANUP(struct store *, store_unref)

/* From now on blocks go to @folder, and those that are there count. Returns 0 or -ENOMEM. */
int store_use_disk(struct store *store, const char *folder);

/* Blocks age, and are deleted after @keep_days. Call it again when the caps' limits change. */
void store_configure(struct store *store, unsigned int keep_days);

/* Moves time on, as catalog_advance() does, and seals and merges what is due. */
void store_advance(struct store *store, int64_t now_ms, int64_t step_ms);

/* Seals all open tables, and waits until the disk has them or has failed. */
void store_flush(struct store *store);

/* Brings the epochs and the ledger up to date with the samples that have been counted. */
void store_close_tallies(struct store *store);

/*
 * Counting a sample takes these four, in this order, with nothing else done to the store between.
 * The first three return NULL or 0 without memory.
 */
struct open_table *store_open_table(struct store *store, uid_t uid);
uint32_t open_table_series(struct open_table *open, struct run *run, const char *thread);
struct tally *store_tally(struct store *store, struct open_table *open, uint32_t series,
			  int64_t time_ms);
void store_end_sample(struct store *store, struct open_table *open, struct tally *tally);

/* Takes over a @table without epochs, which names what @uid ran within @span. */
int store_add_names(struct store *store, uid_t uid, struct span span, struct table *table);

/* Add a recording file's content: a copy of a block, whose @table has been read; and a span. */
int store_add_block(struct store *store, struct block_source source, const struct table *table);
void store_add_span(struct store *store, struct span span);

/* As uname(2) spells it. */
void store_set_architecture(struct store *store, const char *architecture);

/* Which blocks a query needs. */
struct store_filter {
	struct span range; /* All zeros for the time since perfd started. */
	bool is_one_user;
	uid_t uid;
	unsigned int parts;
};

/* Fills an empty @snapshot, and adds to @gaps what caps have deleted. Returns 0 or -ENOMEM. */
int store_snapshot(struct store *store, const struct store_filter *filter,
		   struct snapshot *snapshot, unsigned int *gaps);

/* How many samples caps have deleted since perfd started, of the users of @filter. */
uint64_t store_deleted_samples(const struct store *store, const struct store_filter *filter);
