#include "perfctl/export/summary.h"

#include <math.h>

#include "perfctl/output/document.h"
#include "perfctl/output/show.h"

/* With more of its weight than this in edges that were seen once, a profile is called thin. */
#define THIN_SHARE 0.02

static uint64_t covered_bytes(const struct arcs *ranges)
{
	uint64_t total = 0, reached = 0;

	FOR_EACH_ARC (ranges, range) {
		total += MAX(range->end + 1, reached) - MAX(range->to, reached);
		reached = MAX(range->end + 1, reached);
	}
	return total;
}

int coverage_measure(const struct profile_data *data, struct coverage *ret)
{
	CLEANUP(arcs_deinit) struct arcs edges = {};
	CLEANUP(arcs_deinit) struct arcs ranges = {};
	const struct binary *binary = data->image.binary;

	if (arcs_project(&data->branches, arc_as_edge, NULL, &edges) < 0 ||
	    arcs_project(&data->branches, arc_as_range, NULL, &ranges) < 0)
		return -ENOMEM;
	*ret = (struct coverage){ arcs_total(&data->samples), arcs_total(&edges), edges.n,
				  .covered_bytes = covered_bytes(&ranges) };
	for (size_t i = 0; i < binary->n_code; i++)
		ret->code_bytes += binary->code[i].size;
	FOR_EACH_ARC (&edges, edge)
		ret->n_edges_seen_once += edge->count == 1;
	return 0;
}

/* By Good and Turing, the share seen just once estimates the share of what was never seen. */
void coverage_print(const struct coverage *coverage)
{
	double n_branches = (double)coverage->n_branches, n_bytes = (double)coverage->code_bytes;
	double n_once = (double)coverage->n_edges_seen_once;

	cli_note("%s on %s: %s for each KiB of its %s of code, of which they cover %s",
		 show_counted(n_branches, "branch", "branches").text,
		 show_counted((double)coverage->n_edges, "edge", "edges").text,
		 show_count(n_branches * 1024 / n_bytes).text, show_bytes(n_bytes).text,
		 show_percent((double)coverage->covered_bytes, n_bytes).text);
	if (n_once > THIN_SHARE * n_branches)
		cli_note("this is thin: about %s of its branches take edges that were never seen; "
			 "sample for longer",
			 show_percent(n_once, n_branches).text);
}

void summary_print_gaps(const struct exporter *exporter)
{
	const struct format *format = exporter->format;
	uint64_t gaps = exporter->data.header.gaps;

	if (gaps & GAP_DELETED)
		cli_note("a limit has deleted some of the samples; 'perfctl status' shows which");
	if (gaps & GAP_NO_EDGES && format->content != CONTENT_STACKS)
		cli_note("perfd has given up some of the branches, at a limit");
	if (gaps & GAP_NO_CONTEXTS && format->has_contexts)
		cli_note(
			"the branches have lost their call stacks at the limit on recording_bytes, "
			"so the profile is not context-sensitive");
	if (gaps & GAP_FOLDED)
		cli_note(
			"old short-lived processes have no pids any more; select them with --comm");
	if (gaps & GAP_DAMAGED)
		cli_note("some of the stored history could not be read");
	if (gaps & GAP_WAITING)
		cli_note("the newest samples are missing, as they still wait for their files");
}

/* Names other binaries with over half of @n_own samples, which the user may have meant. */
static void print_other_binaries(const struct profile_data *data, uint64_t n_own)
{
	for (uint32_t i = 1; i < data->binaries.set.n; i++) {
		const struct binary_total *binary = binaries_get(&data->binaries, i);

		if (binary->kind == BINARY_FILE && binary->n_samples * 2 > n_own &&
		    !is_runtime_library(binary->path ?: "") &&
		    !object_is_image(profile_data_table(data), binary->object, &data->image))
			cli_note("%s has %s; for its profile, give --binary", binary->path ?: "-",
				 show_samples((double)binary->n_samples).text);
	}
}

void coverage_add_to(const struct coverage *coverage, json_object *document)
{
	document_add_number(document, "branches", (double)coverage->n_branches);
	document_add_number(document, "edges", (double)coverage->n_edges);
	document_add_number(document, "edges_seen_once", (double)coverage->n_edges_seen_once);
	document_add_number(document, "code_bytes", (double)coverage->code_bytes);
	document_add_number(document, "covered_bytes", (double)coverage->covered_bytes);
}

static void next_step_deinit(struct next_step *next)
{
	free(next->command);
	free(next->flags);
}

static int print_nothing(struct invocation *invocation, json_object *document)
{
	return 0;
}

int summary_show(struct invocation *invocation, const struct exporter *exporter, const char *path,
		 bool is_file)
{
	CLEANUP(json_object_putp) json_object *document = json_object_new_object();
	CLEANUP(freep) char *absolute = is_file ? realpath(path, NULL) : NULL;
	CLEANUP(next_step_deinit) struct next_step next = {};
	const struct format *format = exporter->format;
	const struct profile_data *data = &exporter->data;
	const char *binary = data->image.path;
	bool has_branches = format->content == CONTENT_BRANCHES;
	struct coverage coverage = { profile_data_samples(data) };

	if (!document || (has_branches && coverage_measure(data, &coverage) < 0))
		return cli_fail("out of memory");
	if (absolute && format->next)
		next = format->next(data, absolute);

	cli_note("wrote %s from %s%s%s", path, show_samples((double)coverage.n_samples).text,
		 binary ? " in " : "", binary ?: "");
	if (has_branches)
		coverage_print(&coverage);
	if (has_branches && !invocation_option(invocation, "binary"))
		print_other_binaries(data, coverage.n_samples);
	summary_print_gaps(exporter);
	if (next.command)
		cli_note("next: %s", next.command);
	if (next.flags)
		cli_note("build it again, and add: %s", next.flags);

	document_add_text(document, "output", path);
	document_add_text(document, "format", format->name);
	document_add_text(document, "binary", binary);
	document_add_text(document, "next", next.command);
	document_add_text(document, "flags", next.flags);
	document_add_number(document, "samples", (double)coverage.n_samples);

	/* After a cap has deleted samples or edges, how many is unknown, and so null. */
	document_add_number(document, "dropped_samples", data->header.gaps & GAP_DELETED ? NAN : 0);
	document_add_number(document, "dropped_branches",
			    data->header.gaps & (GAP_DELETED | GAP_NO_EDGES) ? NAN : 0);
	if (has_branches)
		coverage_add_to(&coverage, document);
	return document_show(invocation, document, print_nothing);
}
