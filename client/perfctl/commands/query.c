#include "perfctl/commands/query.h"

#include "perfctl/commands/detail.h"
#include "perfctl/output/mix.h"
#include "perfctl/output/sheet.h"
#include "perfctl/verbs.h"
#include "protocol.h"

int query_init(struct query *query, const struct invocation *invocation)
{
	*query = (struct query){
		.comm = invocation_option(invocation, "comm"),
		.uid = invocation_option(invocation, "uid") ? query->uid_number : NULL,
		.cgroup = invocation_option(invocation, "cgroup"),
		.unit = invocation_option(invocation, "unit"),
		.window = invocation_option(invocation, "window"),
		.group_by = invocation_option(invocation, "group-by"),
		.sort = invocation_option(invocation, "sort"),
		.limit = invocation_option(invocation, "limit"),
	};
	return invocation_uid(invocation, query->uid_number);
}

struct call query_call(const struct query *query)
{
	return (struct call){
		.path = query->group_by ? PERFD_PATH_GROUPS : PERFD_PATH_PROCESSES,
		.query = {
			{ "comm", query->comm },
			{ "uid", query->uid },
			{ "cgroup", query->cgroup },
			{ "unit", query->unit },
			{ "window", query->window },
			{ "by", query->group_by },
			{ "sort", query->sort },
			{ "limit", query->limit },
		},
	};
}

unsigned query_traits(const struct query *query)
{
	return query->window && !streq(query->window, "all") ? VIEW_RATES : VIEW_TOTALS;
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

int query_show(struct invocation *invocation, const struct query *query)
{
	CLEANUP(json_object_putp) json_object *reply = NULL;
	struct query limited = *query;
	struct call call;

	limited.limit = invocation_limit(invocation);
	call = query_call(&limited);
	if (invocation->json)
		return invocation_show(invocation, &call, NULL);
	if (client_call(invocation->client, &call, &reply) < 0)
		return invocation_call_failed(invocation);
	if (wants_perf(invocation))
		return print_perf(field_get(reply, "total"));
	return sheet_print(query->group_by ? &view_groups : &view_processes, reply,
			   query_traits(query), query->sort);
}

static int print_process(struct invocation *invocation, json_object *process)
{
	if (wants_perf(invocation))
		return print_perf(field_get(process, "branches"));
	return detail_print(invocation, process);
}

static int query_process(struct invocation *invocation, const struct query *query)
{
	struct call call = {
		.path = PERFD_PATH_PROCESS,
		.id = invocation->arguments[0],
		.query = { { "window", query->window } },
	};

	if (query->comm || query->uid || query->cgroup || query->unit || query->group_by ||
	    query->sort || query->limit)
		return cli_usage(invocation, "a pid goes only with --window and --format");
	return invocation_check_pid(invocation, call.id)
		       ?: invocation_show(invocation, &call, print_process);
}

static int run_query(struct invocation *invocation)
{
	const char *format = invocation_option(invocation, "format");
	struct query query;
	int status = query_init(&query, invocation);

	if (status != 0)
		return status;
	if (format && !streq(format, "table") && !streq(format, "perf"))
		return cli_usage(invocation, "--format is table or perf, not '%s'", format);
	if (format && invocation->json)
		return cli_usage(invocation, "give --format or --json, not both");
	return invocation->n_arguments ? query_process(invocation, &query)
				       : query_show(invocation, &query);
}

const struct verb verb_query = {
	.name = "query",
	.synopsis = "[PID] [OPTIONS]",
	.summary = "List processes, or show one's branch statistics and findings",
	.description = "COND, JUMP, CALL, IND (indirect jumps and calls) and RET are shares of the taken\n"
		       "branches. MISS is the share mispredicted, where the hardware measures it.\n"
		       "A dash means that there is no measurement.\n",
	.examples = "  perfctl query --window 10s      What ran in the last ten seconds\n"
		    "  perfctl query 4242              One process in full\n"
		    "  perfctl query --group-by comm   A thousand compiler runs as one row\n"
		    "  perfctl query --format perf     The \"Branch Statistics\" of perf report\n",
	.options = {
		QUERY_OPTIONS,
		{ "format", "FORMAT", "table (the default) or perf", 0 },
	},
	.max_arguments = 1,
	.run = run_query,
};
