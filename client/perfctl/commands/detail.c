#include "perfctl/commands/detail.h"

#include "perfctl/commands/findings.h"
#include "perfctl/output/listing.h"
#include "perfctl/output/mix.h"
#include "perfctl/output/sheet.h"
#include "perfctl/output/show.h"
#include "protocol.h"

#define INDENT 10

static void print_identity(json_object *process)
{
	static const char *const places[][2] = {
		{ "Cgroup", "cgroup" },
		{ "Container", "container" },
		{ "Pod", "pod" },
	};
	bool has_end = field_get(process, "end_time_ms");

	show_paragraph("Process", INDENT, "%s (pid %s)%s%s%s",
		       field_string(process, "comm") ?: "[unknown]",
		       show_number(field_number(process, "pid")).text,
		       field_bool(process, "exited") ? ", exited" : "", has_end ? " at " : "",
		       has_end ? show_time(field_u64(process, "end_time_ms")).text : "");
	if (field_string(process, "exe"))
		show_paragraph("Program", INDENT, "%s", field_string(process, "exe"));
	if (field_get(process, "uid"))
		show_paragraph("User", INDENT, "%s", show_user(field_u64(process, "uid")).text);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (field_string(process, places[i][1]))
			show_paragraph(places[i][0], INDENT, "%s",
				       field_string(process, places[i][1]));
}

static void print_time(json_object *process, bool has_range)
{
	double cpu_ns = field_number(process, "cpu_ns");
	double window_ns = field_number(process, "window_ms") * NS_PER_MS;

	if (has_range)
		show_paragraph("CPU", INDENT, "%s in %s: %s of one CPU", show_duration(cpu_ns).text,
			       show_duration(window_ns).text, show_percent(cpu_ns, window_ns).text);
	else
		show_paragraph("CPU", INDENT, "%s", show_duration(cpu_ns).text);
	show_paragraph("Samples", INDENT, "%s in user code, %s in the kernel",
		       show_count(field_number(process, "samples")).text,
		       show_count(field_number(process, "kernel_samples")).text);
}

static void add_row(struct listing *listing, const char *name, double count, double whole,
		    const char *meaning)
{
	listing_add(listing, name);
	listing_add(listing, show_number(count).text);
	listing_add(listing, show_percent(count, whole).text);
	listing_add(listing, meaning);
}

static void add_types(struct listing *listing, json_object *branches)
{
	double typed = mix_typed(branches);

	for (const struct mix_type *type = mix_types; type->name; type++) {
		double count = mix_type_count(branches, type);

		if (count == 0)
			continue;
		add_row(listing, type->name, count, typed, type->meaning);
		if (type->class != MIX_COND)
			continue;
		add_row(listing, "  forward", field_number(branches, "cond_fwd"), typed, "");
		add_row(listing, "  backward", field_number(branches, "cond_bwd"), typed, "");
	}
	if (typed > 0) {
		add_row(listing, "Cross 4K", field_number(branches, "cross_4k"), typed,
			"to another page of the same 2 MiB");
		add_row(listing, "Cross 2M", field_number(branches, "cross_2m"), typed,
			"to another 2 MiB area");
	}
}

static void add_outcomes(struct listing *listing, json_object *branches)
{
	json_object *speculation = field_object(branches, "speculation");
	double not_taken = field_number(branches, "cond_not_taken");
	double total = field_number(branches, "total");

	add_row(listing, "Not taken", not_taken, not_taken + mix_class_count(branches, MIX_COND),
		field_get(branches, "cond_not_taken") ? "of all conditional jumps"
						      : "not measured");
	add_row(listing, "Mispredicted", field_number(branches, "mispredicted"), total,
		field_get(branches, "mispredicted") ? "of all taken branches" : "not measured");
	if (field_get(branches, "miss_cost_ns")) {
		listing_add(listing, "Lost to misses");
		listing_add(listing, show_duration(field_number(branches, "miss_cost_ns")).text);
		listing_add(listing, NULL);
		listing_add(listing, "an estimate");
	}
	if (field_get(branches, "cycles"))
		add_row(listing, "Cycles", field_number(branches, "cycles"), 0,
			"between the taken branches");
	if (!speculation)
		return;
	json_object_object_foreach (speculation, name, count)
		add_row(listing, name, field_number(count, ""), 0, "speculation");
}

static int print_branches(json_object *branches)
{
	static const struct listing_column columns[] = {
		{ "BRANCHES", LISTING_TEXT },
		{ "COUNT", LISTING_NUMBER },
		{ "SHARE", LISTING_NUMBER },
		{ "MEANING", LISTING_NAME },
	};
	CLEANUP(listing_deinit) struct listing listing;
	double total = field_number(branches, "total");

	listing_init(&listing, columns, ARRAY_SIZE(columns));
	if (!mix_is_measured(branches))
		return EXIT_SUCCESS;
	add_row(&listing, "Taken", total, total, "all that the samples saw");
	if (field_u64(branches, "unknown") > 0)
		add_row(&listing, "Untyped", field_number(branches, "unknown"), total,
			"left out of the shares of types");
	add_types(&listing, branches);
	add_outcomes(&listing, branches);
	putchar('\n');
	return listing_print(&listing);
}

/* Lists the runs that had this pid, unless the only one is the one just described. */
static int print_runs(struct invocation *invocation, const struct selection *selection,
		      json_object *process)
{
	struct call call = { .path = PERFD_PATH_PROCESSES,
			     .query = { { "sort", "start_time_ms" } } };
	CLEANUP(json_object_putp) json_object *reply = NULL;
	json_object *first;

	selection_apply(selection, &call, NULL);
	if (client_call(invocation->client, &call, &reply) < 0)
		return invocation_call_failed(invocation);
	first = field_item(reply, "processes", 0);
	if (!first ||
	    (field_length(reply, "processes") == 1 && field_length(process, "programs") == 1 &&
	     json_object_equal(field_get(first, "comm"), field_get(process, "comm"))))
		return EXIT_SUCCESS;
	printf("\nPrograms that ran with this pid; --run chooses one\n");
	return sheet_print(&view_runs, reply, 0, NULL);
}

static int print_findings(struct invocation *invocation, const struct selection *selection)
{
	CLEANUP(json_object_putp) json_object *reply = NULL;
	int status = findings_fetch(invocation, selection, &reply);

	if (status != 0)
		return status;
	if (field_length(reply, "findings") > 0)
		printf("\nFindings\n");
	findings_print(reply);
	return EXIT_SUCCESS;
}

int detail_print(struct invocation *invocation, const struct selection *selection,
		 json_object *process)
{
	print_identity(process);
	print_time(process, selection_has_range(selection));
	return print_runs(invocation, selection, process)
		       ?: print_branches(field_get(process, "branches"))
		       ?: print_findings(invocation, selection);
}
