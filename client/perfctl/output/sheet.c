#include "perfctl/output/sheet.h"

#include "perfctl/output/show.h"
#include "perfctl/verb.h"

#define WIDE_COLUMNS 110
#define NAME_MIN_WIDTH 8

static bool is_sorted_by(const struct view_column *column, const char *sort)
{
	return column->sort && sort && streq(column->sort, sort);
}

static bool is_shown(const struct view_column *column, unsigned traits, const char *sort)
{
	/* On a narrow screen a bar stands in for the shares, which leaves room for the rest. */
	bool bar_only = (traits & VIEW_BAR) && !(traits & VIEW_WIDE);

	if (bar_only || is_sorted_by(column, sort))
		traits |= VIEW_WIDE;
	return !(column->needs & ~traits) && !(bar_only && column->is_class);
}

static void choose_columns(struct sheet *sheet, const struct view *view, unsigned traits,
			   const char *sort)
{
	for (size_t i = 0; i < VIEW_COLUMNS_MAX && view->columns[i].title; i++) {
		const struct view_column *column = &view->columns[i];

		if (!is_shown(column, traits, sort))
			continue;
		sheet->widths[sheet->n_columns] =
			column->needs & VIEW_BAR ? SHEET_BAR_WIDTH : (int)strlen(column->title);
		sheet->columns[sheet->n_columns++] = column;
	}
}

static void row_deinit(struct sheet_row *row)
{
	for (size_t i = 0; i < VIEW_COLUMNS_MAX; i++)
		free(TAKE(row->cells[i]));
}

static bool row_matches(const struct sheet *sheet, const struct sheet_row *row, const char *filter)
{
	for (size_t i = 0; i < sheet->n_columns; i++)
		if ((sheet->columns[i]->style != LISTING_NUMBER ||
		     is_sorted_by(sheet->columns[i], "pid")) &&
		    strcasestr(row->cells[i], filter))
			return true;
	return false;
}

static int add_row(struct sheet *sheet, json_object *reply, json_object *object, const char *filter)
{
	struct sheet_row *row = &sheet->rows[sheet->n_rows++];

	row->object = object;
	for (size_t i = 0; i < sheet->n_columns; i++) {
		const struct view_column *column = sheet->columns[i];

		row->cells[i] = column->format(
			&(struct view_cell){ reply, object, column->field, column->class });
		if (!row->cells[i])
			return -ENOMEM;
		safe_text(row->cells[i]);
	}
	if (filter && !row_matches(sheet, row, filter)) {
		row_deinit(row);
		sheet->n_rows--;
		return 0;
	}
	for (size_t i = 0; i < sheet->n_columns; i++)
		sheet->widths[i] = MAX(sheet->widths[i], show_width(row->cells[i]));
	return 0;
}

static void fit_cell(char *text, int width)
{
	show_fit(show_width(text) > width ? show_abbreviate(text) : text, width);
}

/* Shortens the widest column of names, a character at a time, until the sheet fits in @width. */
static void narrow(struct sheet *sheet, int width)
{
	int excess = -1 - width;

	for (size_t i = 0; i < sheet->n_columns; i++) {
		sheet->widths[i] = MIN(sheet->widths[i], width);
		excess += sheet->widths[i] + 1;
	}
	for (; excess > 0; excess--) {
		int *widest = NULL, most = 0;

		for (size_t i = 0; i < sheet->n_columns; i++) {
			int weight = sheet->widths[i] * (sheet->columns[i]->is_minor ? 2 : 1);

			if (sheet->columns[i]->style == LISTING_NAME &&
			    sheet->widths[i] > NAME_MIN_WIDTH && weight > most) {
				widest = &sheet->widths[i];
				most = weight;
			}
		}
		if (!widest)
			break;
		--*widest;
	}
	for (size_t row = 0; row < sheet->n_rows; row++)
		for (size_t i = 0; i < sheet->n_columns; i++)
			fit_cell(sheet->rows[row].cells[i], sheet->widths[i]);
}

int sheet_init(struct sheet *sheet, const struct view *view, json_object *reply,
	       const struct sheet_options *options)
{
	unsigned wide = options->width >= WIDE_COLUMNS ? VIEW_WIDE : 0;
	size_t n = field_length(reply, view->rows);

	*sheet = (struct sheet){ .rows = calloc(n + 1, sizeof(*sheet->rows)) };
	if (!sheet->rows)
		return -ENOMEM;
	choose_columns(sheet, view, options->traits | wide | view_traits(reply), options->sort);
	for (size_t i = 0; i < n; i++)
		if (add_row(sheet, reply, field_item(reply, view->rows, i), options->filter) < 0)
			return -ENOMEM;
	if (options->width > 0)
		narrow(sheet, options->width);
	return 0;
}

void sheet_deinit(struct sheet *sheet)
{
	for (size_t i = 0; i < sheet->n_rows; i++)
		row_deinit(&sheet->rows[i]);
	free(sheet->rows);
	*sheet = (struct sheet){ 0 };
}

int sheet_print_rows(const struct view *view, json_object *reply, unsigned traits, const char *sort)
{
	struct sheet_options options = { traits, show_terminal_width(), sort, NULL };
	CLEANUP(listing_deinit) struct listing listing = { 0 };
	CLEANUP(sheet_deinit) struct sheet sheet = { 0 };

	if (sheet_init(&sheet, view, reply, &options) < 0)
		return cli_fail("out of memory");
	listing_init(&listing, NULL, 0);
	for (size_t i = 0; i < sheet.n_columns; i++)
		listing_add_column(&listing, sheet.columns[i]->title, sheet.columns[i]->style);
	for (size_t row = 0; row < sheet.n_rows; row++)
		for (size_t i = 0; i < sheet.n_columns; i++)
			listing_add(&listing, sheet.rows[row].cells[i]);
	return sheet.n_rows ? listing_print(&listing) : EXIT_SUCCESS;
}

int sheet_print(const struct view *view, json_object *reply, unsigned traits, const char *sort)
{
	size_t n_rows = field_length(reply, view->rows);
	int status = sheet_print_rows(view, reply, traits, sort);

	if (field_bool(reply, "truncated"))
		cli_note("%s shown: %zu of %s; --limit shows more", view->rows, n_rows,
			 show_number(field_number(reply, "matched")).text);
	else if (n_rows == 0)
		cli_note("no %s match in what has been sampled so far", view->rows);
	return status;
}
