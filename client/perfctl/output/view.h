/*
 * The columns in which the API's lists are shown, both by the plain commands and by `top`.
 *
 * The problem. Which columns make sense depends on what the source measured, and on the width of
 * the screen.
 *
 * The data. A struct view is a table of columns, each with the traits that it needs. sheet.h picks
 * the columns and formats the cells; listing.h prints them, or top draws them. show.h spells
 * numbers.
 *
 * The invariants. A column that was not measured is left out, and a missing value is a dash, never
 * 0. Every cell passes through safe_text().
 *
 * A printf() loop in each command was rejected, since `top` would then repeat every table.
 */
#pragma once

#include "perfctl/field.h"
#include "perfctl/output/listing.h"

#define VIEW_COLUMNS_MAX 20

/* What a reply and a screen offer. A column is shown if they offer all that it needs. */
enum view_trait {
	VIEW_WIDE = 1 << 0,
	VIEW_RATES = 1 << 1,  /* A range was asked for, so CPU time is shown as a rate. */
	VIEW_TOTALS = 1 << 2, /* No range was asked for. */
	VIEW_TYPES = 1 << 3,
	VIEW_MISSES = 1 << 4,
	VIEW_CYCLES = 1 << 5,
	VIEW_NOT_TAKEN = 1 << 6,
	VIEW_ADDRESSES = 1 << 7,
	VIEW_BAR = 1 << 8, /* The caller draws the column that needs this. */
	VIEW_BRANCHES = 1 << 9,
	VIEW_MISS_ESTIMATES = 1 << 10,
	VIEW_MISS_COSTS = 1 << 11,
	VIEW_SELF = 1 << 12, /* A tree of callees, whose frames have samples of their own. */
};

struct view_cell {
	json_object *reply, *row;
	const char *field;
	int class;
};

struct view_column {
	const char *title;
	enum listing_style style;
	char *(*format)(const struct view_cell *cell); /* Allocates. */
	const char *field;
	bool is_class; /* It shows the share of @class, an enum mix_class. */
	int class;
	bool is_minor; /* It is shortened sooner than other names. */
	unsigned needs;
	const char *sort; /* The API's sort key that orders by this column. */
};

struct view {
	const char *path;
	const char *rows;     /* The reply's list. */
	const char *key[3];   /* The fields that tell one row from another. */
	const char *sorts[8]; /* The API's default comes first. */
	struct view_column columns[VIEW_COLUMNS_MAX];
};

extern const struct view view_processes, view_runs, view_groups, view_functions, view_stacks,
	view_branches;

/* The traits that follow from what @reply has measured. */
unsigned view_traits(json_object *reply);
