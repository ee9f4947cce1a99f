#include <limits.h>
#include <math.h>

#include "perfctl/function.h"
#include "perfctl/output/outline.h"
#include "perfctl/output/sheet.h"
#include "perfctl/output/show.h"
#include "perfctl/selection.h"
#include "perfctl/verbs.h"
#include "protocol.h"

/* Enough for every frame with OUTLINE_MIN_SHARE, in stacks that are a hundred deep. */
#define NODES_DEFAULT "10000"

/* NAN if the option's value is wrong. */
static double min_share(const struct invocation *invocation)
{
	const char *text = invocation_option(invocation, "min-share");
	char *end;
	double percent = strtod(text ?: "", &end);

	if (!text)
		return invocation_option(invocation, "limit") ? 0 : OUTLINE_MIN_SHARE;
	if (end == text || (*end && !streq(end, "%")) || percent < 0 || percent > 100)
		return NAN;
	return percent / 100;
}

static int print_stacks(struct invocation *invocation, json_object *reply)
{
	ssize_t n_hidden = outline_add_frames(reply, min_share(invocation));
	unsigned traits = invocation_option(invocation, "callers") ? 0 : VIEW_SELF;
	int status;

	if (n_hidden < 0)
		return cli_fail("out of memory");
	if (n_hidden == 0)
		return sheet_print(&view_stacks, reply, traits, NULL);
	status = sheet_print_rows(&view_stacks, reply, traits, NULL);
	cli_note("frames with under %g%% of this tree are left out; --min-share shows more",
		 100 * min_share(invocation));
	return status;
}

static int run_stacks(struct invocation *invocation)
{
	CLEANUP(function_choice_deinit) struct function_choice function = {};
	CLEANUP(selection_deinit) struct selection selection = {};
	struct call call = { .path = PERFD_PATH_STACKS };
	int status;

	if (isnan(min_share(invocation)))
		return cli_usage(invocation, "--min-share is a percentage, such as 0.1, not '%s'",
				 invocation_option(invocation, "min-share"));
	if (invocation->json && invocation_option(invocation, "min-share"))
		return cli_usage(invocation,
				 "--min-share does not go with --json, but --limit does");
	status = function_choice_init_around(&function, invocation)
			 ?: selection_init(&selection, invocation, invocation->n_arguments);
	if (status != 0)
		return status;

	function_choice_apply(&function, &call, function.direction);
	call_add(&call, "limit", invocation_option(invocation, "limit") ?: NODES_DEFAULT);
	return selection_show(&selection, invocation, call, PERFD_PATH_PROCESS_STACKS,
			      print_stacks);
}

const struct verb verb_stacks = {
	.name = "stacks",
	.synopsis = "[PID...] [OPTIONS]",
	.summary = "Show the call tree, or one function's callers or callees",
	.description = "Each frame is called by the one above it, and is indented only where the tree\n"
		       "forks. With --callers it is the other way up. TOTAL is a frame's share of the\n"
		       "samples with all that it calls, and SELF without.\n",
	.examples = "  perfctl stacks --comm postgres --since -10m\n"
		    "  perfctl stacks 4242 --callers malloc\n",
	.options = {
		SELECTION_OPTIONS,
		AROUND_OPTIONS,
		{ "min-share", "N", "Leave out frames under N% of the tree (default 1)", 0 },
		{ "limit", "N", "Show the N heaviest frames, whatever their share", 'n' },
	},
	.max_arguments = INT_MAX,
	.run = run_stacks,
};
