/* Adds up a function's instructions by the line of source that each came from. */
#pragma once

#include "perfctl/field.h"
#include "perfctl/binary/source_texts.h"

/* What was counted on an instruction or a line. What was not measured or estimated is NAN. */
struct code_figures {
	double n_samples;
	double n_runs; /* How often it was seen to execute. */
	double n_taken;
	double n_not_taken; /* NAN also for anything but a conditional branch. */
	double n_mispredicted;
	double miss_estimate;
	double miss_cost_ns;
};

struct by_line {
	struct source_texts texts;
	struct line_entry *entries;
	size_t n_entries, capacity;
	bool failed;
};

void by_line_deinit(struct by_line *by_line);

/* Notes one instruction, whose object in the document is @row. */
void by_line_add(struct by_line *by_line, struct source_line source,
		 const struct code_figures *figures, json_object *row);

/*
 * Adds `lines` to @document, and to each instruction's row the index of its `line`. The function's
 * own file comes first. Returns 0 or -ENOMEM.
 */
int by_line_finish(struct by_line *by_line, json_object *document);

/* Adds the figures of branches to @row, where there are any. */
void code_figures_add_branch(const struct code_figures *figures, json_object *row);
