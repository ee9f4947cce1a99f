/* A reply's list, set out as terminal-safe text in the columns of a view. */
#pragma once

#include "perfctl/output/view.h"

#define SHEET_BAR_WIDTH 12

struct sheet_row {
	json_object *object; /* Borrowed from the reply. */
	char *cells[VIEW_COLUMNS_MAX];
};

struct sheet {
	const struct view_column *columns[VIEW_COLUMNS_MAX];
	int widths[VIEW_COLUMNS_MAX];
	size_t n_columns;
	struct sheet_row *rows;
	size_t n_rows;
};

struct sheet_options {
	unsigned traits; /* View traits, besides those that follow from the reply and `width`. */
	/* The columns must fit in this, with spaces between them. 0 for no limit. */
	int width;
	const char *sort;   /* Its column is shown even on a narrow screen. */
	const char *filter; /* Keeps the rows whose names or pid contain it, in any letter case. */
};

/* Returns 0 or -ENOMEM. The sheet needs sheet_deinit() either way. */
int sheet_init(struct sheet *sheet, const struct view *view, json_object *reply,
	       const struct sheet_options *options);
void sheet_deinit(struct sheet *sheet);

/* Prints @reply as a table, unless it has no rows. Returns an exit status. */
int sheet_print_rows(const struct view *view, json_object *reply, unsigned traits,
		     const char *sort);

/* The same, and notes if it is empty or cut short. */
int sheet_print(const struct view *view, json_object *reply, unsigned traits, const char *sort);
