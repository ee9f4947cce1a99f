#include "perfctl/annotate/by_line.h"

#include <math.h>

#include "perfctl/output/document.h"

/* A gap of up to this many lines without instructions is shown too. */
#define GAP_MAX_LINES 8

struct line_entry {
	struct source_line source;
	struct code_figures figures;
	json_object *row;
};

void by_line_deinit(struct by_line *by_line)
{
	source_texts_deinit(&by_line->texts);
	free(by_line->entries);
}

void by_line_add(struct by_line *by_line, struct source_line source,
		 const struct code_figures *figures, json_object *row)
{
	if (RESERVE(by_line->entries, by_line->capacity, by_line->n_entries + 1) < 0)
		by_line->failed = true;
	else
		by_line->entries[by_line->n_entries++] =
			(struct line_entry){ source, *figures, row };
}

void code_figures_add_branch(const struct code_figures *figures, json_object *row)
{
	if (!isnan(figures->n_not_taken))
		document_add_number(row, "not_taken", figures->n_not_taken);
	document_add_number(row, "taken", figures->n_taken);
	document_add_number(row, "mispredicted", figures->n_mispredicted);
	document_add_number(row, "miss_estimate", figures->miss_estimate);
	document_add_number(row, "miss_cost_ns", figures->miss_cost_ns);
}

static int compare_entries(const void *left, const void *right, void *own_file)
{
	const struct source_line *a = &((const struct line_entry *)left)->source;
	const struct source_line *b = &((const struct line_entry *)right)->source;

	return COMPARE(streq(b->file, own_file), streq(a->file, own_file))
		       ?: strcmp(a->file, b->file) ?: COMPARE(a->number, b->number);
}

/* Orders branches by the cost of their misses, then by their misses, then by how often they ran. */
static bool matters_more(const struct code_figures *a, const struct code_figures *b)
{
	return (COMPARE(fmax(a->miss_cost_ns, 0), fmax(b->miss_cost_ns, 0))
			?: COMPARE(fmax(a->n_mispredicted, 0), fmax(b->n_mispredicted, 0))
			?: COMPARE(a->n_taken + fmax(a->n_not_taken, 0),
				   fmax(b->n_taken, 0) + fmax(b->n_not_taken, 0))) > 0;
}

/*
 * Samples add up, and a line ran as often as its busiest instruction. Its other figures are those
 * of its branch that matters_more() puts first.
 */
static void add_figures(struct code_figures *sum, const struct code_figures *more)
{
	double n_samples = sum->n_samples + more->n_samples;
	double n_runs = fmax(sum->n_runs, more->n_runs);
	bool is_candidate =
		!isnan(more->n_not_taken) || more->miss_cost_ns > 0 || more->n_mispredicted > 0;

	if (is_candidate && matters_more(more, sum))
		*sum = *more;
	sum->n_samples = n_samples;
	sum->n_runs = n_runs;
}

static json_object *add_line(struct by_line *by_line, json_object *lines, struct source_line source)
{
	CLEANUP(freep) char *text = source_texts_find(&by_line->texts, &source);
	json_object *line = document_add(lines, NULL, json_object_new_object());

	document_add_text(line, "file", source.file);
	document_add_number(line, "line", source.number);
	document_add_number(line, "indent", source_texts_indent(&by_line->texts, &source));
	document_add_text(line, "text", text);
	return line;
}

static void fill_gap(struct by_line *by_line, json_object *lines, struct source_line from,
		     struct source_line to)
{
	CLEANUP(freep) char *text = source_texts_find(&by_line->texts, &to);

	if (text && streq(from.file, to.file) && to.number - from.number <= GAP_MAX_LINES + 1)
		while (++from.number < to.number)
			add_line(by_line, lines, from);
}

int by_line_finish(struct by_line *by_line, json_object *document)
{
	json_object *lines = document_add(document, "lines", json_object_new_array());
	struct line_entry *entries = by_line->entries;
	size_t n = by_line->n_entries;
	void *own_file = n > 0 ? (void *)entries[0].source.file : NULL;

	if (!lines || by_line->failed)
		return -ENOMEM;
	if (n > 0)
		qsort_r(entries, n, sizeof(*entries), compare_entries, own_file);

	for (size_t i = 0; i < n;) {
		struct code_figures sum = { 0, NAN, NAN, NAN, NAN, NAN, NAN };
		const struct line_entry *first = &entries[i];
		json_object *line;

		if (i > 0)
			fill_gap(by_line, lines, first[-1].source, first->source);
		for (; i < n && compare_entries(first, &entries[i], own_file) == 0; i++) {
			add_figures(&sum, &entries[i].figures);
			document_add_number(entries[i].row, "line", field_length(lines, ""));
		}
		line = add_line(by_line, lines, first->source);
		document_add_number(line, "samples", sum.n_samples);
		document_add_number(line, "runs", sum.n_runs);
		code_figures_add_branch(&sum, line);
	}
	return 0;
}
