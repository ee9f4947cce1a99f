/*
 * The sealed part of a store: which blocks there are, whose they are, and where their bytes lie.
 *
 * A block's content never changes, but its form does: it starts as a table, is compressed into
 * bytes, and may then move to the disk. It keeps an earlier form for as long as anyone but the
 * catalog holds it, so worker threads can read whichever form they were given.
 */
#pragma once

#include "profile/recording_file.h"

/* How far a block has aged. These numbers are stored, as are the reductions'. */
enum stage {
	STAGE_FRESH,
	STAGE_MINUTES,
	STAGE_HOUR,
	STAGE_DAY,
	STAGE_NAMES, /* It has no counts, only names for those of other blocks. */
};

/* What has been done to a block to save room. */
enum reduction {
	REDUCED_CONTEXTS = 1 << 0,
	REDUCED_THIN = 1 << 1,
	REDUCED_COARSE = 1 << 2,
	REDUCED_EDGES = 1 << 3,
	REDUCED_FULL = 1 << 4, /* Its dictionary is too large to merge more into it. */
};

/* A block's row in the database's `blocks` table. */
struct block_facts {
	int64_t disk_id; /* 0 until it has been written. */
	uid_t uid;
	int64_t start_ms;
	int64_t end_ms;
	enum stage stage;
	unsigned int reductions;
	uint64_t size;
	uint64_t dictionary_bytes; /* In memory. */
	uint64_t n_samples;
};

struct block {
	struct block_facts facts;
	struct table *table;
	uint8_t *bytes;

	unsigned int n_refs;
	struct catalog *catalog;
	bool is_in_catalog;
	bool is_current;  /* Its samples were taken since perfd started. */
	bool is_busy;	  /* A worker is making its next form, or merging it. */
	bool is_unlisted; /* The database has it with `listed` 0. Its bytes go once it is freed. */
	int64_t stepped_ms; /* The catalog's `stepped_ms` when the block was made. */

	/* Blocks on the disk that this one replaces. Writing it unlists them. */
	struct block_list {
		struct block **items;
		size_t n;
		size_t capacity;
	} replaced;
};

/* What a cap has deleted of one user's samples. */
struct loss {
	uid_t uid;
	int64_t until_ms;
	uint64_t n_samples; /* Since perfd started. */
};

struct catalog {
	struct block_list blocks;  /* By their start. */
	struct block_list deleted; /* Deleted here, but still listed in the database. */

	int64_t *unused_ids; /* Of unlisted blocks whose bytes are still on the disk. */
	size_t n_unused_ids, unused_ids_capacity;
	struct loss *losses;
	size_t n_losses, losses_capacity;
	struct span *spans; /* When perfd was sampling. The last is the current one. */
	size_t n_spans, spans_capacity;

	int64_t started_ms; /* The earliest time of day since perfd started. */
	int64_t now_ms;
	int64_t stepped_ms; /* The sum of the steps that the clock has made. */
};

#define FOR_EACH_BLOCK(list, item) \
	for (struct block **at_ = (list)->items, *item; \
	     at_ && at_ < (list)->items + (list)->n && (item = *at_); at_++)

/* Returns NULL without memory. */
struct block *block_new(struct catalog *catalog, struct block_facts facts);

static inline struct block *block_ref(struct block *block)
{
	block->n_refs++;
	return block;
}

void block_unref(struct block *block);
DEFINE_CLEANUP(struct block *, block_unref)

/* How long ago it ended, whatever has been done to the clock since. */
static inline int64_t block_age_ms(const struct block *block)
{
	const struct catalog *catalog = block->catalog;

	return catalog->now_ms - block->facts.end_ms - (catalog->stepped_ms - block->stepped_ms);
}

/* Takes a reference of its own. Returns 0 or -ENOMEM. */
int block_list_add(struct block_list *list, struct block *block);
void block_list_deinit(struct block_list *list);

void catalog_deinit(struct catalog *catalog);

/* These return 0, or -ENOMEM with nothing changed. */
int catalog_add(struct catalog *catalog, struct block *block);
int catalog_replace(struct catalog *catalog, struct block *const *old, size_t n_old,
		    struct block *block);
int catalog_delete(struct catalog *catalog, struct block *block);

/* Notes that a cap has deleted @n_samples of @uid's, from before @until_ms. */
void catalog_add_loss(struct catalog *catalog, uid_t uid, int64_t until_ms, uint64_t n_samples);

/* Adds a range in which samples were taken, and that is not the current one. */
void catalog_add_span(struct catalog *catalog, struct span span);

/* Moves time on. A @step_ms other than 0 says that the clock has jumped by that much. */
void catalog_advance(struct catalog *catalog, int64_t now_ms, int64_t step_ms);

/* Forgets the spans and losses from before @time_ms. */
void catalog_trim(struct catalog *catalog, int64_t time_ms);
