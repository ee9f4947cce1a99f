/*
 * Some blocks as they were at one moment, for a worker thread to merge while the store goes on.
 * Only snapshot_merge() and snapshot_merge_one() may be called off the loop's thread.
 */
#pragma once

#include "profile/merge.h"
#include "store/disk.h"

struct snapshot {
	struct snapshot_item {
		struct block *block;
		struct block_facts facts;
		/* The block is read from `table` if set, else from `bytes`, else from the disk. */
		const struct table *table;
		const uint8_t *bytes;
	} * items;
	size_t n_items;
	size_t capacity;

	struct disk *disk; /* Or NULL. */
	struct database *database;
	int damage; /* The first error that said a block on the disk is damaged or too new. */
};

/* Returns 0 or -ENOMEM. */
int snapshot_add(struct snapshot *snapshot, struct block *block);

/* Tells the disk of any damage that was found. */
void snapshot_deinit(struct snapshot *snapshot);

/* Returns what merge_add_block() does. */
int snapshot_merge_one(struct snapshot *snapshot, size_t index, struct merge *merge);

/* Merges all, but leaves out blocks that cannot be read, and then sets GAP_DAMAGED in @gaps. */
int snapshot_merge(struct snapshot *snapshot, struct merge *merge, unsigned int *gaps);

/* How much memory the dictionaries of its blocks take once they are read. */
uint64_t snapshot_dictionary_bytes(const struct snapshot *snapshot);
