#include <limits.h>

#include "perfctl/function.h"
#include "perfctl/output/sheet.h"
#include "perfctl/output/show.h"
#include "perfctl/selection.h"
#include "perfctl/verbs.h"
#include "protocol.h"

static int print_branches(struct invocation *invocation, json_object *reply)
{
	unsigned traits = invocation_option(invocation, "addresses") ? VIEW_ADDRESSES : 0;
	int status =
		sheet_print(&view_branches, reply, traits, invocation_option(invocation, "sort"));
	double dropped = field_number(reply, "dropped");

	if (dropped > 0)
		cli_note("%s of the taken branches are not listed",
			 show_percent(dropped, field_number(reply, "total.total")).text);
	return status;
}

static int run_branches(struct invocation *invocation)
{
	CLEANUP(function_choice_deinit) struct function_choice function = {};
	CLEANUP(selection_deinit) struct selection selection = {};
	struct call call = {
		.path = PERFD_PATH_BRANCHES,
		.query = {
			{ "type", invocation_option(invocation, "type") },
			{ "sort", invocation_option(invocation, "sort") },
			{ "limit", invocation_limit(invocation) },
		},
	};
	int status = function_choice_init(&function, invocation,
					  invocation_option(invocation, "function"))
			     ?: selection_init(&selection, invocation, invocation->n_arguments);

	function_choice_apply(&function, &call, "function");
	return status
		       ?: selection_show(&selection, invocation, call, PERFD_PATH_PROCESS_BRANCHES,
					 print_branches);
}

const struct verb verb_branches = {
	.name = "branches",
	.synopsis = "[PID...] [OPTIONS]",
	.summary = "List hot branches",
	.description = "TAKEN is how often the instruction, when reached, went to this target. MISS is\n"
		       "how often it was mispredicted, and CYCLES the mean time since the branch before\n"
		       "it; both appear where the hardware measures them. EST.MISS and EST.LOSS are\n"
		       "estimates, of its mispredictions and of the time that they cost. A target that\n"
		       "is only an offset lies in the same function.\n",
	.examples = "  perfctl branches 4242 --function longest_match\n"
		    "  perfctl branches --comm node --type IND_CALL\n"
		    "  perfctl branches --from run.perfd --sort unpredictable\n",
	.options = {
		SELECTION_OPTIONS,
		{ "function", "NAME", "Only branches that leave from this function", 'f' },
		{ "module", "NAME", "Only those that leave from this program or library", 'm' },
		{ "type", "TYPE",
		  "Only this type: COND, UNCOND, IND, CALL, IND_CALL, RET...", 't' },
		{ "sort", "KEY",
		  "Sort by count, unpredictable, mispredicted, cycles or from", 's' },
		{ "limit", "N", "Show at most N rows (default 20)", 'n' },
		{ "addresses", NULL, "Also show the addresses", 'a' },
	},
	.max_arguments = INT_MAX,
	.run = run_branches,
};
