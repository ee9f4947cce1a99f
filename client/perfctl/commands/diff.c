#include "perfctl/commands/flame.h"
#include "perfctl/output/changes.h"
#include "perfctl/output/show.h"
#include "perfctl/word.h"
#include "perfctl/selection.h"
#include "perfctl/verbs.h"
#include "protocol.h"

#define ROWS_DEFAULT "10"

static bool is_pid(const char *text)
{
	return !text[strspn(text, "0123456789,")];
}

static bool has_base_option(const struct invocation *invocation)
{
	for (size_t i = 0; i < invocation->n_options; i++)
		if (skip_prefix(invocation->options[i].name, "base-"))
			return true;
	return false;
}

/*
 * Turns BEFORE AFTER into --base-from and --from. Two numbers are pids, unless there is no --base
 * option and the first names a file.
 */
static int take_files(struct invocation *invocation)
{
	char **words = invocation->arguments;

	if (invocation->n_arguments == 2 && !invocation_option(invocation, "from") &&
	    (!is_pid(words[0]) || !is_pid(words[1]) ||
	     (!has_base_option(invocation) && access(words[0], F_OK) == 0))) {
		invocation->n_arguments = 0;
		return invocation_add_option(invocation, "base-from", words[0])
			       ?: invocation_add_option(invocation, "from", words[1]);
	}
	if (!has_base_option(invocation))
		return cli_usage(invocation, "give two files, or say what to compare with, such as "
					     "--base-since and --base-until, or --base-pid");
	return 0;
}

static void print_notes(json_object *reply)
{
	json_object *partial;

	for (size_t i = 0; (partial = field_item(reply, "base.partial", i)); i++)
		cli_note("in the base: %s", field_string(partial, "message") ?: "-");
	selection_print_notes(&(struct selection){}, reply);
}

static int print_diff(struct invocation *invocation, json_object *reply)
{
	int status = changes_print(reply);

	print_notes(reply);
	return status;
}

static bool has_samples(json_object *side)
{
	return field_u64(side, "samples") > 0 || field_u64(side, "kernel_samples") > 0;
}

static int write_graph(struct invocation *invocation, struct call *call)
{
	CLEANUP(json_object_putp) json_object *head = NULL;
	int status;

	call_add(call, "nodes", WORD("%d", PERFD_NODES_MAX));
	status = flame_fetch(invocation, call, "tree", &head);
	if (status != 0)
		return status;
	if (streq(invocation_option(invocation, "output"), "-"))
		print_notes(head);
	else
		status = print_diff(invocation, head);
	if (!has_samples(head) || !has_samples(field_get(head, "base")))
		return cli_fail("one side has no samples, so there is no graph to write");
	return status ?: flame_write(invocation);
}

static void fetch_base_names(struct invocation *invocation, const struct selection *selection,
			     const struct selection *base)
{
	struct call call = { .query = { { "base", "true" } } };

	selection_apply(selection, &call, NULL);
	selection_apply(base, &call, NULL);
	selection_fetch_names(invocation, call);
}

static int run_diff(struct invocation *invocation)
{
	const char *limit = invocation_option(invocation, "limit");
	bool draws = invocation_option(invocation, "output");
	CLEANUP(selection_deinit) struct selection selection = {};
	CLEANUP(selection_deinit) struct selection base = {};
	struct call call = {
		.path = PERFD_PATH_DIFF,
		.query = {
			{ "search", invocation_option(invocation, "search") },
			{ "sort", invocation_option(invocation, "sort") },
			{ "limit", limit || invocation->json ? limit : ROWS_DEFAULT },
		},
	};
	int status = take_files(invocation);

	if (status == 0 && draws)
		status = flame_check_output(invocation);
	status = status ?: selection_init_base(&base, invocation)
				 ?: selection_init(&selection, invocation, invocation->n_arguments);
	if (status != 0)
		return status;

	fetch_base_names(invocation, &selection, &base);
	selection_apply(&selection, &call, NULL);
	selection_apply(&base, &call, NULL);
	return draws ? write_graph(invocation, &call)
		     : invocation_show(invocation, &call, print_diff);
}

const struct verb verb_diff = {
	.name = "diff",
	.synopsis = "BEFORE AFTER [OPTIONS] | [PID...] --base-OPTION VALUE [OPTIONS]",
	.summary = "Show what changed between two files, ranges or selections",
	.description = "It compares shares of the samples: by function, by call and in the branch mix.\n"
		       "CHANGE is in points, and is marked if it is more than NOISE, by which runs may\n"
		       "differ anyway. The base has the selection's range, processes and thread, except\n"
		       "where a --base option gives its own.\n",
	.examples = "  perfctl diff before.perfd after.perfd -o diff.html\n"
		    "  perfctl diff --unit nginx --since -1h --base-since -25h --base-until -24h\n"
		    "  perfctl diff --unit canary --base-unit stable --window 10m\n",
	.options = {
		SELECTION_OPTIONS,
		BASE_OPTIONS,
		{ "output", "FILE", "Also write a coloured flame graph, as HTML", 'o' },
		{ "search", "TEXT", "Only functions with this in their name or module", 0 },
		{ "sort", "KEY", "Sort by change (the default), total_change or name", 's' },
		{ "limit", "N", "Show at most N functions, and N calls (default 10)", 'n' },
	},
	.max_arguments = INT_MAX,
	.run = run_diff,
};
