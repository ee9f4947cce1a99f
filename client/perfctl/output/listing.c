#include "perfctl/output/listing.h"

#include <libsmartcols/libsmartcols.h>

#include "perfctl/output/show.h"
#include "perfctl/verb.h"

void listing_init(struct listing *listing, const struct listing_column *columns, size_t n_columns)
{
	*listing = (struct listing){ .table = scols_new_table() };
	listing->failed = !listing->table;

	/* Cells are safe already. libsmartcols would escape the "\x2d" in a unit's name again. */
	if (listing->table)
		scols_table_enable_noencoding(listing->table, 1);
	for (size_t i = 0; i < n_columns; i++)
		listing_add_column(listing, columns[i].title, columns[i].style);
}

void listing_deinit(struct listing *listing)
{
	scols_unref_table(TAKE(listing->table));
}

void listing_add_column(struct listing *listing, const char *title, enum listing_style style)
{
	static const int flags[] = {
		[LISTING_NUMBER] = SCOLS_FL_RIGHT,
		[LISTING_NAME] = SCOLS_FL_TRUNC,
	};

	if (!listing->failed)
		listing->failed = !scols_table_new_column(listing->table, title, 0, flags[style]);
}

/* Takes over @text, which is NULL if it could not be allocated. */
static void add_cell(struct listing *listing, char *text)
{
	if (!listing->failed && text) {
		size_t column = listing->n_cells++ % scols_table_get_ncols(listing->table);

		if (column == 0)
			listing->line = scols_table_new_line(listing->table, NULL);
		if (listing->line &&
		    scols_line_refer_data(listing->line, column, safe_text(text)) == 0)
			return;
	}
	listing->failed = true;
	free(text);
}

void listing_add(struct listing *listing, const char *text)
{
	add_cell(listing, strdup(text ?: "-"));
}

void listing_addf(struct listing *listing, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_cell(listing, show_vtext(format, arguments));
	va_end(arguments);
}

int listing_print(struct listing *listing)
{
	if (listing->failed || scols_print_table(listing->table) < 0)
		return cli_fail("out of memory");
	return EXIT_SUCCESS;
}
