#include "perfctl/annotate/annotation.h"

#include <math.h>

#include "perfctl/annotate/by_line.h"
#include "perfctl/binary/disassemble.h"
#include "perfctl/output/document.h"

#define TARGETS_MAX 3

struct line {
	size_t offset;
	struct instruction instruction;
	bool starts_block;
	double n_runs; /* How often a sampled range ran through it. */
	double n_samples;
	double n_taken;
	double n_not_taken;
	double n_mispredicted;
	double miss_cost_ns;
	json_object *targets[TARGETS_MAX]; /* Its most frequent branches, as the reply has them. */
};

struct annotation {
	const struct annotation_input *input;
	uint64_t start; /* The address of the first byte, in the process. */
	struct line *lines;
	size_t n_lines, capacity;
	double n_executed;
	double n_samples;
	double n_stray;
	struct source_line last_source;
	struct by_line by_line;
};

static void annotation_deinit(struct annotation *annotation)
{
	by_line_deinit(&annotation->by_line);
	free(annotation->lines);
}

static int locate(const void *offset, const void *line)
{
	return COMPARE(*(const uint64_t *)offset, ((const struct line *)line)->offset);
}

static struct line *line_at(const struct annotation *annotation, uint64_t offset)
{
	return bsearch(&offset, annotation->lines, annotation->n_lines, sizeof(struct line),
		       locate);
}

static struct line *line_of(const struct annotation *annotation, json_object *row, const char *key)
{
	return line_at(annotation, field_u64(row, key) - annotation->start);
}

static int decode(struct annotation *annotation)
{
	const struct annotation_input *input = annotation->input;
	bool follows_branch = true;

	for (size_t offset = 0; offset < input->size;) {
		struct line *line;

		if (RESERVE(annotation->lines, annotation->capacity, annotation->n_lines + 1) < 0)
			return -ENOMEM;
		line = &annotation->lines[annotation->n_lines++];
		*line = (struct line){ .offset = offset, .starts_block = follows_branch };
		disassemble(input->machine, input->bytes + offset, input->size - offset,
			    input->address + offset, &line->instruction);
		follows_branch = line->instruction.flow != FLOW_NEXT;
		offset += line->instruction.size;
	}
	for (size_t i = 0; i < annotation->n_lines; i++) {
		uint64_t target = annotation->lines[i].instruction.target;
		struct line *line = target ? line_at(annotation, target - input->address) : NULL;

		if (line)
			line->starts_block = true;
	}
	return 0;
}

/* Notes where each range starts and ends, and then adds those changes up. */
static void take_ranges(struct annotation *annotation)
{
	struct line *const end = annotation->lines + annotation->n_lines;
	json_object *row;

	for (size_t i = 0; (row = field_item(annotation->input->counts, "ranges", i)); i++) {
		struct line *first = line_of(annotation, row, "start");
		struct line *last = line_of(annotation, row, "end");

		if (!first || !last || last < first)
			continue;
		first->n_runs += field_number(row, "count");
		if (last + 1 < end)
			last[1].n_runs -= field_number(row, "count");
	}
	for (struct line *line = annotation->lines; line < end; line++) {
		line->n_runs += line > annotation->lines ? line[-1].n_runs : 0;
		annotation->n_executed += line->n_runs;
	}
}

static void rank_target(struct line *line, json_object *branch)
{
	for (size_t i = 0; branch && i < TARGETS_MAX; i++)
		if (field_u64(branch, "count") > field_u64(line->targets[i], "count"))
			branch = EXCHANGE(line->targets[i], branch);
}

static void take_branches(struct annotation *annotation)
{
	json_object *row;

	for (size_t i = 0; (row = field_item(annotation->input->counts, "branches", i)); i++) {
		struct line *from = line_of(annotation, row, "from");
		struct line *to = line_of(annotation, row, "to");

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
	struct line *line;

	for (size_t i = 0; (row = field_item(counts, "samples", i)); i++) {
		annotation->n_samples += field_number(row, "count");
		if ((line = line_of(annotation, row, "address")))
			line->n_samples += field_number(row, "count");
	}
	for (size_t i = 0; (row = field_item(counts, "not_taken", i)); i++)
		if ((line = line_of(annotation, row, "address")))
			line->n_not_taken += field_number(row, "count");
}

/* Hardware records no branch that fell through, but its ranges run across them. */
static void infer_not_taken(struct annotation *annotation)
{
	struct line *line;
	json_object *row;

	for (size_t i = 0; i < annotation->n_lines; i++)
		annotation->lines[i].n_not_taken = annotation->lines[i].n_runs;
	for (size_t i = 0; (row = field_item(annotation->input->counts, "ranges", i)); i++)
		if ((line = line_of(annotation, row, "end")))
			line->n_not_taken = MAX(line->n_not_taken - field_number(row, "count"), 0);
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

static void add_targets(const struct line *line, json_object *row)
{
	json_object *targets = document_add(row, "targets", json_object_new_array());

	for (size_t i = 0; i < TARGETS_MAX && line->targets[i]; i++) {
		json_object *target = document_add(targets, NULL, json_object_new_object());
		json_object *branch = line->targets[i];

		document_add_text(target, "function", field_string(branch, "to_function"));
		document_add_text(target, "module", field_string(branch, "to_module"));
		document_add_number(target, "offset", field_number(branch, "to_offset"));
		document_add_number(target, "count", field_number(branch, "count"));
	}
}

static struct code_figures figures_of(const struct line *line)
{
	json_object *usual = line->targets[0];

	return (struct code_figures){
		.n_samples = line->n_samples,
		.n_taken = line->n_taken,
		.n_not_taken = line->instruction.flow == FLOW_BRANCH ? line->n_not_taken : NAN,
		.n_mispredicted = usual ? line->n_mispredicted : NAN,
		.miss_estimate = field_number(usual, "miss_estimate"),
		.miss_cost_ns = field_get(usual, "miss_cost_ns") ? line->miss_cost_ns : NAN,
	};
}

static void add_instruction(struct annotation *annotation, const struct line *line,
			    json_object *row)
{
	const struct annotation_input *input = annotation->input;
	struct code_figures figures = figures_of(line);
	struct source_line source = {};

	document_add_hex(row, "address", input->address + line->offset);
	document_add_text(row, "text", line->instruction.text);
	document_add_number(row, "samples", line->n_samples);
	if (input->lines)
		source = source_lines_find(input->lines, input->address + line->offset);
	if (source.file && source.number > 0) {
		add_source(annotation, source, row);
		by_line_add(&annotation->by_line, source, &figures, row);
	}

	if (line->instruction.flow == FLOW_BRANCH || line->targets[0]) {
		code_figures_add_branch(&figures, row);
		document_add(row, "indirect", json_object_new_boolean(!line->instruction.target));
		add_targets(line, row);
	}
}

/* Returns the first line after the block. */
static size_t add_block(struct annotation *annotation, size_t first, json_object *block)
{
	json_object *rows = document_add(block, "instructions", json_object_new_array());
	double n_executed = 0, n_runs = 0;
	size_t i = first;

	annotation->last_source = (struct source_line){};
	do {
		const struct line *line = &annotation->lines[i++];

		n_executed += line->n_runs;
		n_runs = MAX(n_runs, line->n_runs);
		add_instruction(annotation, line,
				document_add(rows, NULL, json_object_new_object()));
	} while (i < annotation->n_lines && !annotation->lines[i].starts_block);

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
	if (annotation.lines) {
		take_ranges(&annotation);
		take_branches(&annotation);
		take_addresses(&annotation);
		if (!field_get(input->counts, "not_taken"))
			infer_not_taken(&annotation);
	}
	for (size_t i = 0; annotation.lines && i < annotation.n_lines;)
		i = add_block(&annotation, i, document_add(blocks, NULL, json_object_new_object()));

	document_add_number(document, "samples", annotation.n_samples);
	document_add_number(document, "instructions_seen", annotation.n_executed);
	document_add_number(document, "stray_branches", annotation.n_stray);
	return by_line_finish(&annotation.by_line, document);
}
