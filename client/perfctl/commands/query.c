#include "perfctl/commands/query.h"

#include <limits.h>

#include "base/set.h"
#include "perfctl/commands/detail.h"
#include "perfctl/output/mix.h"
#include "perfctl/output/sheet.h"
#include "perfctl/verbs.h"
#include "protocol.h"

unsigned query_traits(const struct selection *selection)
{
	return selection_has_range(selection) ? VIEW_RATES : VIEW_TOTALS;
}

static int print_perf(json_object *branches)
{
	if (!(mix_typed(branches) > 0))
		return cli_fail("there are no branches of a known type to make statistics of");
	mix_print_perf(stdout, branches);
	return EXIT_SUCCESS;
}

static bool wants_perf(const struct invocation *invocation)
{
	return streq(invocation_option(invocation, "format") ?: "", "perf");
}

/*
 * Points to --run if a pid has several rows. set_add() numbers new pids from 1, so a repeated one
 * gets a number up to i.
 */
static void note_shared_pid(json_object *reply)
{
	CLEANUP(set_deinit) struct set pids = {};
	json_object *row;

	for (size_t i = 0; (row = field_item(reply, "processes", i)); i++) {
		uint64_t pid = field_u64(row, "pid");
		uint32_t number =
			set_add(&pids, (struct set_shape){ sizeof(pid), sizeof(pid) }, &pid);

		if (number > 0 && number <= i) {
			cli_note(
				"a pid has a row for each program that it ran; 'perfctl query %ju' "
				"lists them for --run",
				(uintmax_t)pid);
			return;
		}
	}
}

int query_show(struct invocation *invocation, const struct selection *selection)
{
	const char *by = invocation_option(invocation, "group-by");
	const char *sort = invocation_option(invocation, "sort");
	const struct view *view = by ? &view_groups : &view_processes;
	CLEANUP(json_object_putp) json_object *reply = NULL;
	struct call call = {
		.path = view->path,
		.query = { { "by", by },
			   { "sort", sort },
			   { "limit", invocation_limit(invocation) } },
	};
	int status;

	selection_apply(selection, &call, NULL);
	if (invocation->json)
		return invocation_show(invocation, &call, NULL);
	if (client_call(invocation->client, &call, &reply) < 0)
		return invocation_call_failed(invocation);
	if (wants_perf(invocation)) {
		status = print_perf(field_get(reply, "total"));
	} else {
		status = sheet_print(view, reply, query_traits(selection), sort);
		note_shared_pid(reply);
	}
	selection_print_notes(selection, reply);
	return status;
}

static int show_process(struct invocation *invocation, const struct selection *selection)
{
	CLEANUP(json_object_putp) json_object *process = NULL;
	struct call call = {};
	int status;

	selection_apply(selection, &call, PERFD_PATH_PROCESS);
	if (invocation->json)
		return invocation_show(invocation, &call, NULL);
	if (client_call(invocation->client, &call, &process) < 0)
		return invocation_call_failed(invocation);
	status = wants_perf(invocation) ? print_perf(field_get(process, "branches"))
					: detail_print(invocation, selection, process);
	selection_print_notes(selection, process);
	return status;
}

static int run_query(struct invocation *invocation)
{
	const char *format = invocation_option(invocation, "format");
	bool wants_list = invocation_option(invocation, "group-by") ||
			  invocation_option(invocation, "sort") ||
			  invocation_option(invocation, "limit");
	CLEANUP(selection_deinit) struct selection selection = {};
	int status;

	if (format && !streq(format, "table") && !streq(format, "perf"))
		return cli_usage(invocation, "--format is table or perf, not '%s'", format);
	if (format && invocation->json)
		return cli_usage(invocation, "give --format or --json, not both");
	status = selection_init(&selection, invocation, invocation->n_arguments);
	if (status == 0 && selection_is_one_process(&selection) && !wants_list)
		return show_process(invocation, &selection);
	return status ?: query_show(invocation, &selection);
}

const struct verb verb_query = {
	.name = "query",
	.synopsis = "[PID...] [OPTIONS]",
	.summary = "List processes, or show one's branch statistics and findings",
	.description = "COND, JUMP, CALL, IND (indirect jumps and calls) and RET are shares of the taken\n"
		       "branches. MISS is the share mispredicted, where the hardware measures it.\n"
		       "EST.LOSS is an estimate of the time lost to mispredictions, and what\n"
		       "'--sort unpredictable' goes by. Groups have the keys 'processes' and 'name' in\n"
		       "place of 'pid', 'start_time_ms' and 'comm'.\n"
		       "A dash means that there is no measurement.\n",
	.examples = "  perfctl query --window 10s      What ran in the last ten seconds\n"
		    "  perfctl query 4242              One process in full\n"
		    "  perfctl query --group-by comm   A thousand compiler runs as one row\n"
		    "  perfctl query --format perf     The \"Branch Statistics\" of perf report\n",
	.options = {
		QUERY_OPTIONS,
		{ "format", "FORMAT", "table (the default) or perf", 0 },
	},
	.max_arguments = INT_MAX,
	.skips_debuginfod = true,
	.run = run_query,
};
