/*
 * History's file: an SQLite database of blocks, whose schema docs/formats.md gives. Every call may
 * wait for the disk, so they run on worker threads. One thread at a time uses a connection.
 *
 * Failures are -EPROTONOSUPPORT for a database from a later release, -EBADMSG for a damaged one,
 * and otherwise the system's, such as -ENOSPC or -EROFS.
 */
#pragma once

#include "store/catalog.h"

#define DATABASE_NAME "history.db"

struct database;

/* What a database holds, but for its blocks' bytes. The caller frees the arrays. */
struct database_index {
	struct block_facts *blocks;
	size_t n_blocks, blocks_capacity;
	struct span *spans;
	size_t n_spans, spans_capacity;
	struct loss *losses;
	size_t n_losses, losses_capacity;
};

void database_index_deinit(struct database_index *index);

/* Opens one that exists, and never changes it. */
int database_open_to_read(const char *path, struct database **ret);

/* Makes it if there is none. An existing one is checked whole before anything is written. */
int database_open_to_write(const char *path, struct database **ret);

void database_close(struct database *database);
DEFINE_CLEANUP(struct database *, database_close)

int database_read_index(struct database *database, struct database_index *ret);

/* Reads a part of the block with @disk_id. */
int database_read(struct database *database, int64_t disk_id, uint64_t offset, size_t size,
		  uint8_t *ret);

/* One transaction. */
struct database_change {
	struct database_index index; /* The blocks to add, and all spans and losses. */
	const uint8_t **bytes;	     /* Of each of those blocks. */

	int64_t *unlisted; /* Blocks that no longer count, but may still be being read. */
	size_t n_unlisted, unlisted_capacity;
	int64_t *unused; /* Unlisted blocks to remove. */
	size_t n_unused;
};

/* Fills in the `disk_id` of each block that it adds. */
int database_apply(struct database *database, struct database_change *change);

struct stored_block {
	struct database *database;
	int64_t disk_id;
};

/* The read() of a block_source whose context is a stored_block. */
int stored_block_read(void *context, uint64_t offset, size_t size, uint8_t *ret);
