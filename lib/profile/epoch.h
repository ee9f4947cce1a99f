/*
 * Epochs: a table's counts for a range of time.
 *
 * Counts are added up in a tally for each series. Closing a tally appends it, encoded, to an epoch.
 * Each part of an epoch is a list of groups: a series' number, a size, and that series' totals or
 * rows. A series may have several groups.
 */
#pragma once

#include "profile/rows.h"
#include "profile/table.h"

/* One execution of an edge. */
struct hit {
	uint32_t edge;
	uint16_t kind;
	uint16_t cycles;
};

struct tally {
	uint32_t series;
	int64_t start_ms; /* The range that its counts come from. */
	int64_t end_ms;
	struct counts counts;
	struct rows stacks;
	struct rows edges;

	/* In a store, branches are listed here, and become `edges` on closing (store/hits.h). */
	struct hit *hits;
	size_t n_hits;
	size_t hits_capacity;
	size_t n_bytes; /* As the store last counted it. */
};

/* The tallies of one table that are not closed yet. */
struct tallies {
	struct tally **open;
	size_t n_open;
	size_t open_capacity;
	struct tally **by_series;
	size_t n_series;
	struct buffer scratch;
};

#define FOR_EACH_TALLY(tallies, item) \
	for (struct tally **at_ = (tallies)->open, *item; \
	     at_ && at_ < (tallies)->open + (tallies)->n_open && (item = *at_); at_++)

void tallies_deinit(struct tallies *tallies);

/* Finds or opens the tally of @series. Returns NULL without memory. */
struct tally *tallies_get(struct tallies *tallies, uint32_t series);

/* Moves @tally's counts into the epoch of its range, and leaves it open and empty. */
void tally_close(struct tally *tally, struct tallies *tallies, struct table *table);

/* Moves all counts into one epoch of that range, and frees the tallies. */
void tallies_close(struct tallies *tallies, struct table *table, int64_t start_ms, int64_t end_ms);

/* Frees the tallies that have nothing in them. */
void tallies_drop_empty(struct tallies *tallies);

/* Takes the next group off @part. Returns false at the end, or with `overrun` set if damaged. */
bool epoch_next_group(struct bytes *part, const struct table *table, uint32_t *ret_series,
		      struct bytes *ret_group);

/* Adds a group of totals to @counts. Returns false if it is damaged. */
bool counts_decode(struct bytes group, struct counts *counts);

/*
 * Adds epochs that sum up five minutes, an hour and a day to a table that has none, so that a long
 * range takes few epochs to read. With @thin, only those sums keep edges. Returns 0 or -ENOMEM.
 */
int table_add_sums(struct table *table, bool thin);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
	return (struct bytes){ buffer->bytes, buffer->size };
}
