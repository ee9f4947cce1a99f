#include "perfctl/output/sheet.h"
#include "perfctl/verbs.h"

static int print_functions(struct invocation *invocation, json_object *reply)
{
	int status = sheet_print(&view_functions, reply, 0, invocation_option(invocation, "sort"));

	if (field_string(reply, "hint"))
		cli_note("%s", field_string(reply, "hint"));
	return status;
}

static int run_functions(struct invocation *invocation)
{
	struct call call = {
		.path = view_functions.path,
		.id = invocation->arguments[0],
		.query = {
			{ "sort", invocation_option(invocation, "sort") },
			{ "limit", invocation_limit(invocation) },
		},
	};

	return invocation_check_pid(invocation, call.id)
		       ?: invocation_show(invocation, &call, print_functions);
}

const struct verb verb_functions = {
	.name = "functions",
	.synopsis = "PID [OPTIONS]",
	.summary = "List a process's hot functions",
	.description = "A function owns the samples that interrupted it and the branches that leave from\n"
		       "it. SHARE is its share of the process's samples.\n",
	.examples = "  perfctl functions 4242\n"
		    "  perfctl functions $(pidof -s node) --sort branches --limit 10\n",
	.options = {
		{ "sort", "KEY", "samples (the default), branches or name", 's' },
		{ "limit", "N", "Show at most N rows (default 20)", 'n' },
	},
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run_functions,
};
