/*
 * Counted branches and samples in one binary, by file offset. As in the optimizers' formats, a
 * range here is a straight run of code, and not a stretch of time.
 */
#pragma once

#include "util.h"

/* In other code, or not known. */
#define NOWHERE UINT64_MAX

/*
 * A branch from `from` to `to`, and the range from there to the next taken branch, at `end`. A
 * sample has only `from`.
 */
struct arc {
	uint64_t from;
	uint64_t to;
	uint64_t end;

	/* The rest is not part of the key. */
	uint64_t count;
	uint64_t n_mispredicted;
	unsigned int type; /* An enum branch_type. */
};

struct arcs {
	struct arc *items;
	size_t n;
	size_t capacity;
};

void arcs_deinit(struct arcs *arcs);
int arcs_add(struct arcs *arcs, const struct arc *arc);

/* Sorts the arcs by `from`, `to` and `end`, and adds up equal ones. */
void arcs_merge(struct arcs *arcs);

uint64_t arcs_total(const struct arcs *arcs);

/* Changes its copy of an arc, or returns false to leave it out. */
typedef bool (*arc_view_fn)(struct arc *arc, const void *context);

/* Fills @ret, which must be empty, with what @view makes of @arcs, merged. */
int arcs_project(const struct arcs *arcs, arc_view_fn view, const void *context, struct arcs *ret);

/* Views of the branches, with `end` 0: all of them, or those within the binary. */
bool arc_as_edge(struct arc *arc, const void *unused);
bool arc_as_inner_edge(struct arc *arc, const void *unused);

/* A view of the runs from `to` to `end`, with `from` 0. */
bool arc_as_range(struct arc *arc, const void *unused);

#define FOR_EACH_ARC(arcs, item) \
	for (struct arc *item = (arcs)->items; item && item < (arcs)->items + (arcs)->n; item++)
