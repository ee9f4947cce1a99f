#include "perfctl/output/sheet.h"
#include "perfctl/output/show.h"
#include "perfctl/verbs.h"

static int print_branches(struct invocation *invocation, json_object *reply)
{
	unsigned traits = invocation_option(invocation, "addresses") ? VIEW_ADDRESSES : 0;
	int status =
		sheet_print(&view_branches, reply, traits, invocation_option(invocation, "sort"));
	double dropped = field_number(reply, "dropped");

	if (dropped > 0)
		cli_note("the edges of %s of the taken branches were given up to save room; larger "
			 "max_history_bytes and max_disk_bytes in perfd.conf keep more",
			 show_percent(dropped, field_number(reply, "total.total")).text);
	return status;
}

static int run_branches(struct invocation *invocation)
{
	struct call call = {
		.path = view_branches.path,
		.id = invocation->arguments[0],
		.query = {
			{ "function", invocation_option(invocation, "function") },
			{ "module", invocation_option(invocation, "module") },
			{ "type", invocation_option(invocation, "type") },
			{ "sort", invocation_option(invocation, "sort") },
			{ "limit", invocation_limit(invocation) },
		},
	};

	return invocation_check_pid(invocation, call.id)
		       ?: invocation_show(invocation, &call, print_branches);
}

const struct verb verb_branches = {
	.name = "branches",
	.synopsis = "PID [OPTIONS]",
	.summary = "List the hot branches of a process that you own",
	.description = "TAKEN is how often the instruction, when reached, went to this target. MISS is\n"
"how often it was mispredicted, and CYCLES the mean time since the branch before\n"
"it; both appear where the hardware measures them. A target that is only an\n"
"offset lies in the same function.\n",
.examples = "  perfctl branches 4242 --function longest_match\n"
		    "  perfctl branches 4242 --type IND_CALL\n"
		    "  perfctl branches 4242 --sort unpredictable\n",
	.options = {
		{ "function", "NAME", "Only branches that leave from this function", 'f' },
		{ "module", "NAME", "Only those that leave from this program or library", 'm' },
		{ "type", "TYPE", "Only COND, UNCOND, IND, CALL, IND_CALL, RET...", 't' },
		{ "sort", "KEY", "count, unpredictable, mispredicted, cycles or from", 's' },
		{ "limit", "N", "Show at most N rows (default 20)", 'n' },
		{ "addresses", NULL, "Also show the addresses", 'a' },
	},
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run_branches,
};
