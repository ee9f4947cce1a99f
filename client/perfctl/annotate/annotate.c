/* `perfctl annotate`: prints annotation.h's document, by instruction or by line of source. */
#include <limits.h>
#include <math.h>

#include "perfctl/annotate/subject.h"
#include "perfctl/output/document.h"
#include "perfctl/output/show.h"
#include "perfctl/verbs.h"

/* Where source lines start, and how wide the column of instructions is. */
#define SOURCE_INDENT 16
#define TEXT_WIDTH 36

static void describe_targets(json_object *row, FILE *note)
{
	bool is_indirect = field_bool(row, "indirect");
	json_object *target;

	for (size_t i = 0; (target = field_item(row, "targets", i)); i++) {
		if (is_indirect)
			fprintf(note, "%s%s ", i ? ", " : "",
				show_percent(field_number(target, "count"),
					     field_number(row, "taken"))
					.text);
		fputs(field_string(target, "function") ?: field_string(target, "module") ?: "?", note);
		if (field_number(target, "offset") > 0)
			fprintf(note, "+0x%jx", (uintmax_t)field_number(target, "offset"));
	}
}

/* Returns what to say beside a branch, to be freed; or NULL for another instruction. */
static char *describe_branch(json_object *row)
{
	double taken = field_number(row, "taken"), reached;
	char *text = NULL;
	size_t size;
	FILE *note = isnan(taken) ? NULL : open_memstream(&text, &size);

	if (!note)
		return NULL;
	reached = taken + field_number(row, "not_taken");
	if (reached > 0)
		fprintf(note, "taken %s of %s", show_percent(taken, reached).text,
			show_count(reached).text);
	else
		describe_targets(row, note);
	if (field_number(row, "mispredicted") > 0)
		fprintf(note, "%s%s mispredicted", ftell(note) > 0 ? "; " : "",
			show_count(field_number(row, "mispredicted")).text);
	if (field_get(row, "miss_estimate"))
		fprintf(note, "%sest. %s missed", ftell(note) > 0 ? "; " : "",
			show_percent(field_number(row, "miss_estimate"), 1).text);
	if (field_number(row, "miss_cost_ns") > 0)
		fprintf(note, "%sest. %s lost", ftell(note) > 0 ? "; " : "",
			show_duration(field_number(row, "miss_cost_ns")).text);
	fclose(note);
	return text;
}

static void print_instruction(json_object *row, const char *share, double n_samples)
{
	CLEANUP(freep) char *note = describe_branch(row);
	double own = field_number(row, "samples");
	bool has_note = note && *note;

	safe_print_line(stdout, "%6s %7s  %8s  %-*s%s%s", share,
			own > 0 ? show_percent(own, n_samples).text : "",
			field_string(row, "address") + 2, has_note ? TEXT_WIDTH : 0,
			field_string(row, "text"), has_note ? "  " : "", note ?: "");
}

static void print_source(json_object *source)
{
	const char *file = field_string(source, "file"), *text = field_string(source, "text");

	if (file)
		safe_print_line(stdout, "%*s; %s:%.0f%s%s", SOURCE_INDENT, "", basename(file),
				field_number(source, "line"), text ? "  " : "", text ?: "");
}

static void print_block(json_object *block, double n_samples)
{
	json_object *rows = field_get(block, "instructions"), *row;
	struct shown share = { "" };

	if (field_number(block, "runs") > 0)
		share = show_percent(field_number(block, "share"), 1);
	putchar('\n');
	for (size_t i = 0; (row = field_item(rows, "", i)); i++) {
		print_source(field_get(row, "source"));
		print_instruction(row, i == 0 ? share.text : "", n_samples);
	}
}

static bool was_seen(json_object *block)
{
	json_object *row;

	for (size_t i = 0; (row = field_item(block, "instructions", i)); i++)
		if (field_number(row, "samples") > 0 || field_number(row, "taken") > 0)
			return true;
	return field_number(block, "runs") > 0;
}

static void print_line(json_object *line, double n_samples)
{
	CLEANUP(freep) char *note = describe_branch(line);
	double own = field_number(line, "samples");
	bool has_note = note && *note;

	safe_print_line(stdout, "%7s %5.0f  %*s%s%s%s",
			own > 0 ? show_percent(own, n_samples).text : "",
			field_number(line, "line"), (int)field_u64(line, "indent"), "",
			field_string(line, "text") ?: "", has_note ? "    <- " : "", note ?: "");
}

static int print_lines(json_object *document, bool hot_only)
{
	const char *file = "";
	json_object *line;

	if (field_length(document, "lines") == 0)
		return cli_fail(
			"that code has no source lines; build it with -g, install its debug "
			"package, or name a copy that has them with --binary");
	printf("\n%7s %5s  %s\n", "SAMPLES", "LINE", "SOURCE");
	for (size_t i = 0; (line = field_item(document, "lines", i)); i++) {
		if (hot_only && !field_u64(line, "samples") && !field_u64(line, "runs") &&
		    !field_u64(line, "taken"))
			continue;
		if (!streq(file, field_string(line, "file") ?: "")) {
			file = field_string(line, "file") ?: "";
			safe_print_line(stdout, "%15s; %s", "", file);
		}
		print_line(line, field_number(document, "samples"));
	}
	return 0;
}

static int print_annotation(struct invocation *invocation, json_object *document)
{
	double n_samples = field_number(document, "samples");
	double n_seen = field_number(document, "instructions_seen");
	bool hot_only = invocation_option(invocation, "hot");
	json_object *block;

	safe_print_line(stdout, "%s in %s: %s, %s%s", field_string(document, "function"),
			field_string(document, "module") ?: "?", show_samples(n_samples).text,
			isnan(n_seen) ? "without branches"
				      : show_counted(n_seen, "instruction", "instructions").text,
			isnan(n_seen) ? "" : " seen to run");
	if (invocation_option(invocation, "source"))
		return print_lines(document, hot_only);
	printf("\n%6s %7s  %8s  %s\n", "BLOCK", "SAMPLES", "ADDRESS", "INSTRUCTION");
	for (size_t i = 0; (block = field_item(document, "blocks", i)); i++)
		if (!hot_only || was_seen(block))
			print_block(block, n_samples);
	return 0;
}

static int annotate(struct invocation *invocation, const struct selection *selection,
		    const struct function_choice *function)
{
	static const char *const copied[] = { "function", "module",    "since_ms",
					      "until_ms", "window_ms", "partial" };
	CLEANUP(json_object_putp) json_object *document = json_object_new_object();
	CLEANUP(subject_deinit) struct subject subject = {};
	int status = subject_init(&subject, invocation, selection, function);

	if (status != 0)
		return status;
	for (size_t i = 0; i < ARRAY_SIZE(copied); i++)
		document_add(document, copied[i],
			     json_object_get(field_get(subject.input.counts, copied[i])));
	if (annotation_build(&subject.input, document) < 0)
		return cli_fail("out of memory");
	if (field_number(document, "stray_branches") > 0)
		cli_note("%s not fit these instructions: the code has changed since, or "
			 "has data in it",
			 show_counted(field_number(document, "stray_branches"), "branch does",
				      "branches do")
				 .text);
	status = document_show(invocation, document, print_annotation);
	if (!invocation->json)
		selection_print_notes(selection, document);
	return status;
}

static int run_annotate(struct invocation *invocation)
{
	const char *name = invocation->arguments[invocation->n_arguments - 1];
	CLEANUP(function_choice_deinit) struct function_choice function = {};
	CLEANUP(selection_deinit) struct selection selection = {};

	if (!name[strspn(name, "0123456789")])
		return cli_usage(invocation, "name a function; 'perfctl functions' lists them");
	return function_choice_init(&function, invocation, name)
		       ?: selection_init(&selection, invocation, invocation->n_arguments - 1)
		       ?: annotate(invocation, &selection, &function);
}

const struct verb verb_annotate = {
	.name = "annotate",
	.synopsis = "[PID...] FUNCTION [OPTIONS]",
	.summary = "Disassemble a function, with how often each part of it ran",
	.description = "BLOCK is a block's share of the instructions that the function was seen to run,\n"
		       "and SAMPLES an instruction's share of its time. Conditional branches show how\n"
		       "often they were taken, and indirect ones their top targets. Their misses, and\n"
		       "the time lost to them, are estimates where marked \"est.\". A line of source with\n"
		       "several branches shows the costliest, or else the busiest.\n",
	.examples = "  perfctl annotate 4242 longest_match\n"
		    "  perfctl annotate --comm postgres malloc --module libc.so.6 --hot\n"
		    "  perfctl annotate --from run.perfd parse --source\n",
	.options = {
		SELECTION_OPTIONS,
		MODULE_OPTION,
		{ "binary", "PATH", "Read the code and its DWARF from this copy of the file", 'b' },
		{ "source", NULL, "Add up by line of source, in place of instructions", 0 },
		{ "hot", NULL, "Leave out what was never seen to run", 0 },
	},
	.min_arguments = 1,
	.max_arguments = INT_MAX,
	.run = run_annotate,
};
