/*
 * A table on stdout, fitted to the terminal if there is one. Cells are made terminal-safe. Running
 * out of memory is remembered and reported by listing_print(), so that adding needs no checks.
 */
#pragma once

#include "util.h"

enum listing_style {
	LISTING_TEXT,
	LISTING_NUMBER, /* Aligned right. */
	LISTING_NAME,	/* Cut short if the terminal is too narrow. */
};

struct listing_column {
	const char *title;
	enum listing_style style;
};

struct listing {
	struct libscols_table *table;
	struct libscols_line *line;
	size_t n_cells;
	bool failed;
};

void listing_init(struct listing *listing, const struct listing_column *columns, size_t n_columns);
void listing_deinit(struct listing *listing);

/* Only before the first cell. */
void listing_add_column(struct listing *listing, const char *title, enum listing_style style);

/* Fills the next cell, row after row. NULL is shown as a dash. */
void listing_add(struct listing *listing, const char *text);
void listing_addf(struct listing *listing, const char *format, ...) PRINTF(2);

/* Returns an exit status. */
int listing_print(struct listing *listing);
