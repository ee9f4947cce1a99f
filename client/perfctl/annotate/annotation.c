#include "perfctl/annotate/annotation.h"

#include <math.h>

#include "perfctl/annotate/by_line.h"
#include "perfctl/binary/disassemble.h"
#include "perfctl/output/document.h"

#define TARGETS_MAX 3

/* One instruction, and what was counted on it. */
struct site {
	size_t offset;
	struct instruction instruction;
	bool starts_block;
	double n_runs; /* How often it was seen to execute. */
	double n_samples;
	double n_taken;
	double n_not_taken;
	double n_mispredicted;
	double miss_cost_ns;
	json_object *targets[TARGETS_MAX]; /* Its most frequent edges, borrowed from the reply. */
};

struct annotation {
	const struct annotation_input *input;
	uint64_t start; /* The address of the first byte, in the process. */
	struct site *sites;
	size_t n_sites, capacity;
	double n_executed;
	double n_samples;
	double n_stray;
	struct source_line last_source;
	struct by_line by_line;
};

static void annotation_deinit(struct annotation *annotation)
{
	by_line_deinit(&annotation->by_line);
	free(annotation->sites);
}

static int locate(const void *offset, const void *site)
{
	return COMPARE(*(const uint64_t *)offset, ((const struct site *)site)->offset);
}

static struct site *site_at(const struct annotation *annotation, uint64_t offset)
{
	return bsearch(&offset, annotation->sites, annotation->n_sites, sizeof(struct site),
		       locate);
}

static struct site *site_of(const struct annotation *annotation, json_object *row, const char *key)
{
	return site_at(annotation, field_u64(row, key) - annotation->start);
}

static int decode(struct annotation *annotation)
{
	const struct annotation_input *input = annotation->input;
	bool follows_branch = true;

	for (size_t offset = 0; offset < input->size;) {
		struct site *site;

		if (RESERVE(annotation->sites, annotation->capacity, annotation->n_sites + 1) < 0)
			return -ENOMEM;
		site = &annotation->sites[annotation->n_sites++];
		*site = (struct site){ .offset = offset, .starts_block = follows_branch };
		disassemble(input->machine, input->bytes + offset, input->size - offset,
			    input->address + offset, &site->instruction);
		follows_branch = site->instruction.flow != FLOW_NEXT;
		offset += site->instruction.size;
	}
	for (size_t i = 0; i < annotation->n_sites; i++) {
		uint64_t target = annotation->sites[i].instruction.target;
		struct site *site = target ? site_at(annotation, target - input->address) : NULL;

		if (site)
			site->starts_block = true;
	}
	return 0;
}

/* Sets each `n_runs` by a prefix sum: +count at a run's start, and -count after its end. */
static void take_ranges(struct annotation *annotation)
{
	struct site *const end = annotation->sites + annotation->n_sites;
	json_object *row;

	for (size_t i = 0; (row = field_item(annotation->input->counts, "ranges", i)); i++) {
		struct site *first = site_of(annotation, row, "start");
		struct site *last = site_of(annotation, row, "end");

		if (!first || !last || last < first)
			continue;
		first->n_runs += field_number(row, "count");
		if (last + 1 < end)
			last[1].n_runs -= field_number(row, "count");
	}
	for (struct site *site = annotation->sites; site < end; site++) {
		site->n_runs += site > annotation->sites ? site[-1].n_runs : 0;
		annotation->n_executed += site->n_runs;
	}
}

static void rank_target(struct site *site, json_object *branch)
{
	for (size_t i = 0; branch && i < TARGETS_MAX; i++)
		if (field_u64(branch, "count") > field_u64(site->targets[i], "count"))
			branch = EXCHANGE(site->targets[i], branch);
}

static void take_branches(struct annotation *annotation)
{
	json_object *row;

	for (size_t i = 0; (row = field_item(annotation->input->counts, "branches", i)); i++) {
		struct site *from = site_of(annotation, row, "from");
		struct site *to = site_of(annotation, row, "to");

		if (!from) {
			annotation->n_stray += field_number(row, "count");
			continue;
		}
		from->n_taken += field_number(row, "count");
		from->n_mispredicted += field_number(row, "mispredicted");
		from->miss_cost_ns += field_u64(row, "miss_cost_ns");
		rank_target(from, row);
		if (to && from->instruction.flow == FLOW_INDIRECT)
			to->starts_block = true;
	}
}

static void take_addresses(struct annotation *annotation)
{
	json_object *counts = annotation->input->counts, *row;
	struct site *site;

	for (size_t i = 0; (row = field_item(counts, "samples", i)); i++) {
		annotation->n_samples += field_number(row, "count");
		if ((site = site_of(annotation, row, "address")))
			site->n_samples += field_number(row, "count");
	}
	for (size_t i = 0; (row = field_item(counts, "not_taken", i)); i++)
		if ((site = site_of(annotation, row, "address")))
			site->n_not_taken += field_number(row, "count");
}

/*
 * Hardware records only taken branches. An instruction fell through as often as it ran without
 * ending a run.
 */
static void infer_not_taken(struct annotation *annotation)
{
	struct site *site;
	json_object *row;

	for (size_t i = 0; i < annotation->n_sites; i++)
		annotation->sites[i].n_not_taken = annotation->sites[i].n_runs;
	for (size_t i = 0; (row = field_item(annotation->input->counts, "ranges", i)); i++)
		if ((site = site_of(annotation, row, "end")))
			site->n_not_taken = MAX(site->n_not_taken - field_number(row, "count"), 0);
}

/* Without a single branch, nothing says that the source of the samples can see any. */
static bool has_branches(json_object *counts)
{
	return field_get(counts, "not_taken") || field_length(counts, "ranges") > 0 ||
	       field_length(counts, "branches") > 0;
}

static void mark_unmeasured(struct annotation *annotation)
{
	for (size_t i = 0; i < annotation->n_sites; i++) {
		struct site *site = &annotation->sites[i];

		site->n_runs = site->n_taken = site->n_not_taken = NAN;
	}
	annotation->n_executed = annotation->n_stray = NAN;
}

static void add_source(struct annotation *annotation, struct source_line source, json_object *row)
{
	struct source_line last = annotation->last_source;
	CLEANUP(freep) char *text = NULL;
	json_object *object;

	if (source.file == last.file && source.number == last.number)
		return;
	annotation->last_source = source;
	text = source_texts_find(&annotation->by_line.texts, &source);
	object = document_add(row, "source", json_object_new_object());
	document_add_text(object, "file", source.file);
	document_add_number(object, "line", source.number);
	document_add_text(object, "text", text);
}

static void add_targets(const struct site *site, json_object *row)
{
	json_object *targets = document_add(row, "targets", json_object_new_array());

	for (size_t i = 0; i < TARGETS_MAX && site->targets[i]; i++) {
		json_object *target = document_add(targets, NULL, json_object_new_object());
		json_object *branch = site->targets[i];

		document_add_text(target, "function", field_string(branch, "to_function"));
		document_add_text(target, "module", field_string(branch, "to_module"));
		document_add_number(target, "offset", field_number(branch, "to_offset"));
		document_add_number(target, "count", field_number(branch, "count"));
	}
}

static struct code_figures figures_of(const struct site *site)
{
	json_object *usual = site->targets[0];

	return (struct code_figures){
		.n_samples = site->n_samples,
		.n_runs = site->n_runs,
		.n_taken = site->n_taken,
		.n_not_taken = site->instruction.flow == FLOW_BRANCH ? site->n_not_taken : NAN,
		.n_mispredicted = usual ? site->n_mispredicted : NAN,
		.miss_estimate = field_number(usual, "miss_estimate"),
		.miss_cost_ns = field_get(usual, "miss_cost_ns") ? site->miss_cost_ns : NAN,
	};
}

static void add_instruction(struct annotation *annotation, const struct site *site,
			    json_object *row)
{
	const struct annotation_input *input = annotation->input;
	struct code_figures figures = figures_of(site);
	struct source_line source = {};

	document_add_hex(row, "address", input->address + site->offset);
	document_add_text(row, "text", site->instruction.text);
	document_add_number(row, "samples", site->n_samples);
	if (input->lines)
		source = source_lines_find(input->lines, input->address + site->offset);
	if (source.file && source.number > 0) {
		add_source(annotation, source, row);
		by_line_add(&annotation->by_line, source, &figures, row);
	}

	if (site->instruction.flow == FLOW_BRANCH || site->targets[0]) {
		code_figures_add_branch(&figures, row);
		document_add(row, "indirect", json_object_new_boolean(!site->instruction.target));
		add_targets(site, row);
	}
}

/* Returns the index of the first instruction after the block. */
static size_t add_block(struct annotation *annotation, size_t first, json_object *block)
{
	json_object *rows = document_add(block, "instructions", json_object_new_array());
	double n_executed = 0, n_runs = NAN;
	size_t i = first;

	annotation->last_source = (struct source_line){};
	do {
		const struct site *site = &annotation->sites[i++];

		n_executed += site->n_runs;
		n_runs = fmax(n_runs, site->n_runs);
		add_instruction(annotation, site,
				document_add(rows, NULL, json_object_new_object()));
	} while (i < annotation->n_sites && !annotation->sites[i].starts_block);

	document_add_number(block, "runs", n_runs);
	document_add_number(block, "share", n_executed / annotation->n_executed);
	return i;
}

int annotation_build(const struct annotation_input *input, json_object *document)
{
	CLEANUP(annotation_deinit)
	struct annotation annotation = { .input = input,
					 .start = field_u64(input->counts, "start") };
	json_object *blocks = document_add(document, "blocks", json_object_new_array());

	if (!blocks || decode(&annotation) < 0)
		return -ENOMEM;
	if (annotation.sites) {
		take_ranges(&annotation);
		take_branches(&annotation);
		take_addresses(&annotation);
		if (!has_branches(input->counts))
			mark_unmeasured(&annotation);
		else if (!field_get(input->counts, "not_taken"))
			infer_not_taken(&annotation);
	}
	for (size_t i = 0; annotation.sites && i < annotation.n_sites;)
		i = add_block(&annotation, i, document_add(blocks, NULL, json_object_new_object()));

	document_add_number(document, "samples", annotation.n_samples);
	document_add_number(document, "instructions_seen", annotation.n_executed);
	document_add_number(document, "stray_branches", annotation.n_stray);
	return by_line_finish(&annotation.by_line, document);
}
