/*
 * Queries: from a selection to the data that a view is a function of.
 *
 * The problem. Any question may need a week of history, while sampling and other clients go on.
 * And two views of the same selection must never disagree.
 *
 * The data. A query takes a snapshot of the blocks that its selection may touch. It can then be
 * merged, on any thread and as often as needed, into a profile (profile/profile.h), a roster of
 * program runs, a timeline or a recording file. The other files of this folder are views of those.
 *
 * The invariants.
 *  - Nothing here knows of HTTP or of a live process, so the past, a recording and a file are
 *    asked about exactly as the present is.
 *  - The access rules are applied while merging. What the viewer may not see never enters a
 *    profile, so no view can leak it.
 *  - A query knows which range it really covers, and what is missing from it.
 *
 * Keeping each view's answer up to date as samples come is faster to read. It was rejected because
 * every new view, filter or range would then need a counter of its own.
 */
#pragma once

#include "profile/profile.h"
#include "query/selection.h"
#include "store/store.h"

struct query {
	struct selection selection;
	struct store *store;
	struct snapshot snapshot;
	size_t max_bytes; /* The caller sets these two, as in struct merge_rules. */
	const bool *cancelled;

	/* Copied from the store when the query was made. */
	struct span *spans; /* When samples were being taken; sorted and disjoint. */
	size_t n_spans;
	int64_t now_ms;
	uint64_t n_deleted_samples;
	char architecture[32];

	/* Each merge adds to these. */
	struct span covered;
	unsigned int measured;
	unsigned int gaps;
	bool has_counts;
	size_t n_bytes; /* The memory of the largest merge. */
};

/*
 * These two are for the loop's thread. With @parts, the query is of code, and has only what the
 * viewer may see. Without, it is of totals. Returns 0 or -ENOMEM.
 */
int query_init(struct query *query, struct store *store, const struct selection *selection,
	       unsigned int parts);
void query_deinit(struct query *query);

/* Like query_init(), for an answer that needs no merging, and so no snapshot. */
int query_init_range(struct query *query, struct store *store, const struct selection *selection);

/* Whether all of the snapshot is uncompressed tables, so that merging is quick. */
bool query_is_at_hand(const struct query *query);

/*
 * Merges the selection under @rules, whose `project` sees only selected series. The rest return
 * what this does: 0, -ENOMEM, -E2BIG or -ECANCELED.
 */
int query_merge(struct query *query, struct merge_rules rules, struct merge *merge);

/* Narrows the selection to the one of its processes that started last. */
int query_select_newest(struct query *query);

/* With @widens, the range may grow to take in the sums that hold thin epochs' edges. */
int query_profile(struct query *query, unsigned int parts, bool widens, struct profile *profile);

/* Appends a recording file to @out. If @is_merged it has one series and one epoch. */
int query_write_file(struct query *query, bool is_merged, struct recording_header header,
		     struct buffer *out);

/* For how much of @range samples were being taken. */
int64_t query_sampled_ms(const struct query *query, struct span range);

/* The shortest of the usual steps that cuts @length_ms into at most @n_steps. */
int64_t step_for(int64_t length_ms, int64_t n_steps);
