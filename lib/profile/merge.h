/*
 * Merging: adds chosen counts of any number of tables into a new one. Answering a query, making
 * old history coarser, writing a recording file and joining such files are all this, under
 * different rules. The result is the same in whichever order the tables come, except that tables
 * without epochs, which only bring names, must come last.
 */
#pragma once

#include "profile/block.h"
#include "profile/epoch.h"
#include "profile/import.h"

struct merge_rules {
	/* An epoch that overlaps this range is taken whole. An `until_ms` of 0 is for ever. */
	int64_t since_ms;
	int64_t until_ms;

	int64_t step_ms;    /* Epochs within one such step become one; with 0, all do. */
	unsigned int parts; /* Beyond the totals. */
	bool widens;	    /* In place of a thin epoch, take the longer sum that has its edges. */
	bool weighs_stacks; /* Give each stack's row its CPU time. */
	bool takes_all; /* The range and `project` leave nothing out, so all edges are needed. */
	struct import_rules import;

	/*
	 * Returns false to leave @series out. It may change it, such as by clearing fields, and
	 * series that become equal are added up. NULL takes each as it is.
	 */
	bool (*project)(struct series *series, const struct table *source, void *context);
	void *context;

	size_t max_bytes;      /* The limit on merge_bytes(), or 0 for none. */
	const bool *cancelled; /* Another thread may set it. May be NULL. */
};

struct merge {
	struct merge_rules rules;
	struct table *table;
	struct tallies tallies; /* Of the last epoch, until merge_finish(). */
	size_t n_rows;		/* How many rows those have room for. */

	/* The range of the epochs that had selected counts; empty if none had. */
	int64_t since_ms;
	int64_t until_ms;

	uint64_t only_scope; /* If all counts are of one process, its process_scope(); else 0. */
	bool has_counts;

	int64_t open_since_ms; /* The range of what is in `tallies`. */
	int64_t open_until_ms;
};

/*
 * These return 0, -ENOMEM, -E2BIG past `max_bytes`, -ECANCELED, or what block.h lists. After
 * damage in one block the merge can go on, but may hold a part of that block.
 */
int merge_init(struct merge *merge, struct merge_rules rules);
int merge_add_table(struct merge *merge, const struct table *table);
int merge_add_block(struct merge *merge, struct block_source block);

/* Closes the last epoch. */
int merge_finish(struct merge *merge);

/* The memory of the new table, and of the counts that are not yet in its epochs. */
size_t merge_bytes(const struct merge *merge);

void merge_deinit(struct merge *merge);

/* A `project` that adds up all series. */
bool project_to_one(struct series *series, const struct table *source, void *context);
