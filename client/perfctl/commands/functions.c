#include <limits.h>

#include "perfctl/output/sheet.h"
#include "perfctl/selection.h"
#include "perfctl/verbs.h"
#include "protocol.h"

static int print_functions(struct invocation *invocation, json_object *reply)
{
	return sheet_print(&view_functions, reply, 0, invocation_option(invocation, "sort"));
}

static int run_functions(struct invocation *invocation)
{
	CLEANUP(selection_deinit) struct selection selection = {};
	struct call call = {
		.path = PERFD_PATH_FUNCTIONS,
		.query = {
			{ "search", invocation_option(invocation, "search") },
			{ "sort", invocation_option(invocation, "sort") },
			{ "limit", invocation_limit(invocation) },
		},
	};

	return selection_init(&selection, invocation, invocation->n_arguments)
		       ?: selection_show(&selection, invocation, call, PERFD_PATH_PROCESS_FUNCTIONS,
					 print_functions);
}

const struct verb verb_functions = {
	.name = "functions",
	.synopsis = "[PID...] [OPTIONS]",
	.summary = "List hot functions",
	.description = "A function owns the samples that interrupted it and the branches that leave from\n"
		       "it. SHARE is its share of the samples. TOTAL also counts those of what it calls.\n"
		       "EST.LOSS is an estimate of the time that its mispredictions cost, and what\n"
		       "'--sort unpredictable' goes by.\n",
	.examples = "  perfctl functions 4242\n"
		    "  perfctl functions --unit postgresql --since 03:00 --until 03:10\n"
		    "  perfctl functions --from run.perfd --sort total_samples\n",
	.options = {
		SELECTION_OPTIONS,
		{ "search", "TEXT", "Only functions with this in their name or module", 0 },
		{ "sort", "KEY",
		  "Sort by samples (the default), total_samples, branches, unpredictable or"
		  " name", 's' },
		{ "limit", "N", "Show at most N rows (default 20)", 'n' },
	},
	.max_arguments = INT_MAX,
	.run = run_functions,
};
