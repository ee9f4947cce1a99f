#include "perfctl/profile/summary.h"

#include "perfctl/output/document.h"
#include "perfctl/output/show.h"
#include "perfctl/tool.h"

/* With more of its weight than this in edges that were seen once, a profile is called thin. */
#define THIN_SHARE 0.02

#define OLDEST_LLVM 14

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-./"

static void write_quoted(FILE *file, const char *word)
{
	bool is_plain = word[strspn(word, PLAIN_CHARACTERS)] == '\0';

	fprintf(file, "%s%s", is_plain ? "" : "'", word[0] == '-' ? "./" : "");
	for (; *word; word++)
		if (*word == '\'')
			fputs("'\\''", file);
		else
			fputc(*word, file);
	fputs(is_plain ? "" : "'", file);
}

static void write_tool(FILE *file, const char *tool)
{
	CLEANUP(freep) char *newest = NULL;

	if (skip_prefix(tool, "llvm-"))
		newest = tool_newest_llvm(tool, OLDEST_LLVM);
	fprintf(file, "%s ", newest ?: tool);
}

static char *next_command(const struct format *format, const char *binary, const char *path)
{
	const char *rest = format->arguments, *after;
	char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	if (!file)
		return NULL;
	write_tool(file, format->consumer);
	for (; *rest; rest = after ?: rest + 1) {
		if ((after = skip_prefix(rest, "BINARY")))
			write_quoted(file, binary);
		else if ((after = skip_prefix(rest, "FILE")))
			write_quoted(file, path);
		else
			fputc(*rest, file);
	}
	fclose(file);
	return text;
}

static uint64_t covered_bytes(const struct arcs *ranges)
{
	uint64_t total = 0, reached = 0;

	FOR_EACH_ARC (ranges, range) {
		total += MAX(range->end + 1, reached) - MAX(range->to, reached);
		reached = MAX(range->end + 1, reached);
	}
	return total;
}

static int measure_branches(const struct profile_data *data, json_object *document)
{
	CLEANUP(arcs_deinit) struct arcs edges = {};
	CLEANUP(arcs_deinit) struct arcs ranges = {};
	const struct binary *binary = data->image.binary;
	double code_bytes = 0, n_once = 0;

	if (arcs_project(&data->branches, arc_as_edge, NULL, &edges) < 0 ||
	    arcs_project(&data->branches, arc_as_range, NULL, &ranges) < 0)
		return cli_fail("out of memory");
	for (size_t i = 0; i < binary->n_code; i++)
		code_bytes += (double)binary->code[i].size;
	FOR_EACH_ARC (&edges, edge)
		n_once += edge->count == 1;

	document_add_number(document, "branches", (double)arcs_total(&edges));
	document_add_number(document, "edges", (double)edges.n);
	document_add_number(document, "edges_seen_once", n_once);
	document_add_number(document, "code_bytes", code_bytes);
	document_add_number(document, "covered_bytes", (double)covered_bytes(&ranges));
	return 0;
}

static void add_totals(const struct format *format, const struct profile_data *data,
		       json_object *document)
{
	static const char *const keys[] = { "samples", "dropped_samples", "dropped_branches" };
	json_object *entry;

	for (size_t k = 0; k < ARRAY_SIZE(keys); k++) {
		double total = 0;

		for (size_t i = 0; (entry = catalog_entry(data->catalog, i)); i++)
			if (profile_data_includes(data, format, entry))
				total += field_number(entry, keys[k]);
		document_add_number(document, keys[k], total);
	}
}

/* By Good and Turing, the share seen just once estimates the share of what was never seen. */
static void print_branches(json_object *document)
{
	double n_branches = field_number(document, "branches");
	double code_bytes = field_number(document, "code_bytes");
	double n_once = field_number(document, "edges_seen_once");

	cli_note(
		"%s branches on %s edges: %s for each KiB of its %s of code, of which they cover %s",
		show_count(n_branches).text, show_count(field_number(document, "edges")).text,
		show_count(n_branches * 1024 / code_bytes).text, show_bytes(code_bytes).text,
		show_percent(field_number(document, "covered_bytes"), code_bytes).text);
	if (n_once > THIN_SHARE * n_branches)
		cli_note("this is thin: about %s of its branches take edges that were never seen; "
			 "sample for longer",
			 show_percent(n_once, n_branches).text);
}

static void print_notes(const struct format *format, const struct profile_data *data,
			json_object *document)
{
	const char *binary = field_string(document, "binary");

	cli_note("wrote %s from %s samples%s%s", field_string(document, "output"),
		 show_count(field_number(document, "samples")).text, binary ? " in " : "",
		 binary ?: "");
	if (!format->takes_all_binaries)
		print_branches(document);
	if (field_number(document, "dropped_branches") + field_number(document, "dropped_samples") >
	    0)
		cli_note("perfd dropped the coldest %s branches and %s samples, at its limit on %s",
			 show_count(field_number(document, "dropped_branches")).text,
			 show_count(field_number(document, "dropped_samples")).text,
			 data->catalog->recording ? "recording_bytes" : "profile_bytes");
	if (format->needed_section && !image_has_section(&data->image, format->needed_section))
		cli_note("%s %s", binary, format->advice);
	cli_note("next: %s", field_string(document, "next"));
}

static int print_nothing(struct invocation *invocation, json_object *document)
{
	return 0;
}

int summary_show(struct invocation *invocation, const struct format *format,
		 const struct profile_data *data, const char *path)
{
	CLEANUP(json_object_putp) json_object *document = json_object_new_object();
	CLEANUP(freep) char *next = next_command(format, data->image.path ?: "", path);

	if (!document || !next)
		return cli_fail("out of memory");
	document_add_text(document, "output", path);
	document_add_text(document, "format", format->name);
	document_add_text(document, "binary", data->image.path);
	document_add_text(document, "next", next);
	add_totals(format, data, document);
	if (!format->takes_all_binaries && measure_branches(data, document) != 0)
		return EXIT_FAILURE;

	print_notes(format, data, document);
	return document_show(invocation, document, print_nothing);
}
