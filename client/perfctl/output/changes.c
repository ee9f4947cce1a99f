#include "perfctl/output/changes.h"

#include <math.h>

#include "perfctl/function.h"
#include "perfctl/output/sheet.h"
#include "perfctl/output/show.h"

#define INDENT 8

static json_object *prefixed(const struct view_cell *cell, const char *before, const char *after)
{
	char key[32];

	snprintf(key, sizeof(key), "%s%s%s", before, cell->field, after);
	return field_get(cell->row, key);
}

static char *format_share(const struct view_cell *cell)
{
	return strdup(show_percent(field_number(cell->row, cell->field), 1).text);
}

/* The cell's `field` is a prefix: "" for a function's own samples, or "total_". */
static char *format_change(const struct view_cell *cell)
{
	double change = field_number(prefixed(cell, "", "share"), "") -
			field_number(prefixed(cell, "base_", "share"), "");

	return show_text("%s%c", show_points(change).text,
			 field_bool(prefixed(cell, "", "changed"), "") ? '*' : ' ');
}

static char *format_noise(const struct view_cell *cell)
{
	double noise = field_number(cell->row, "noise");

	return isnan(noise) ? strdup("-") : show_text("%.1f", 100 * noise);
}

static char *format_name(const struct view_cell *cell)
{
	return strdup(field_string(cell->row, cell->field) ?: FUNCTION_UNKNOWN);
}

#define CHANGE_COLUMNS \
	{ "BEFORE", LISTING_NUMBER, format_share, "base_share" }, \
		{ "AFTER", LISTING_NUMBER, format_share, "share" }, \
		{ "CHANGE", LISTING_NUMBER, format_change, "" }, \
	{ \
		"NOISE", LISTING_NUMBER, format_noise \
	}

static const struct view views[] = {
	{
		.rows = "functions",
		.columns = {
			CHANGE_COLUMNS,
			{ "TOTAL", LISTING_NUMBER, format_change, "total_" },
			{ "MODULE", LISTING_NAME, format_name, "module", .is_minor = true },
			{ "FUNCTION", LISTING_NAME, format_name, "name" },
		},
	},
	{
		.rows = "calls",
		.columns = {
			CHANGE_COLUMNS,
			{ "CALLER", LISTING_NAME, format_name, "caller" },
			{ "CALLEE", LISTING_NAME, format_name, "callee" },
		},
	},
	{
		.rows = "mix",
		.columns = { CHANGE_COLUMNS, { "BRANCHES", LISTING_TEXT, format_name, "name" } },
	},
};

static void print_side(const char *label, json_object *side)
{
	double n_samples = field_number(side, "samples") + field_number(side, "kernel_samples");

	show_paragraph(label, INDENT, "%s: %s, %s of CPU time",
		       show_range(field_u64(side, "since_ms"), field_u64(side, "until_ms")).text,
		       show_samples(n_samples).text,
		       show_duration(field_number(side, "cpu_ns")).text);
}

int changes_print(json_object *reply)
{
	int status = 0;

	print_side("Before", field_get(reply, "base"));
	print_side("After", reply);
	show_paragraph("Result", INDENT, "%s%s", field_string(reply, "message") ?: "-",
		       streq(field_string(reply, "verdict") ?: "", "changed") ? " They have a *."
									      : "");
	for (size_t i = 0; status == 0 && i < ARRAY_SIZE(views); i++) {
		if (field_length(reply, views[i].rows) == 0)
			continue;
		putchar('\n');
		status = sheet_print_rows(&views[i], reply, 0, NULL);
	}
	return status;
}
