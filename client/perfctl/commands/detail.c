#include "perfctl/commands/detail.h"

#include <pwd.h>

#include "perfctl/output/listing.h"
#include "perfctl/output/mix.h"
#include "perfctl/output/show.h"
#include "protocol.h"

#define INDENT 10

static void print_identity(json_object *process)
{
	const struct passwd *user = NULL;

	show_paragraph("Process", INDENT, "%s (pid %s)%s",
		       field_string(process, "comm") ?: "[unknown]",
		       show_number(field_number(process, "pid")).text,
		       field_bool(process, "exited") ? ", exited" : "");
	if (field_string(process, "exe"))
		show_paragraph("Program", INDENT, "%s", field_string(process, "exe"));
	if (field_get(process, "uid")) {
		user = getpwuid(field_u64(process, "uid"));
		show_paragraph("User", INDENT, "%s (uid %s)", user ? user->pw_name : "unnamed",
			       show_number(field_number(process, "uid")).text);
	}
	if (field_string(process, "cgroup"))
		show_paragraph("Cgroup", INDENT, "%s", field_string(process, "cgroup"));
}

static void print_time(json_object *process, bool windowed)
{
	double cpu_ns = field_number(process, "cpu_ns");
	double window_ns = field_number(process, "window_ms") * NS_PER_MS;

	if (windowed)
		show_paragraph("CPU", INDENT, "%s in the last %s: %s of one CPU",
			       show_duration(cpu_ns).text, show_duration(window_ns).text,
			       show_percent(cpu_ns, window_ns).text);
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
	add_row(&listing, "Taken", total, total, "all that the samples saw");
	if (field_u64(branches, "unknown") > 0)
		add_row(&listing, "Untyped", field_number(branches, "unknown"), total,
			"left out of the shares of types");
	add_types(&listing, branches);
	add_outcomes(&listing, branches);
	putchar('\n');
	return listing_print(&listing);
}

static int print_findings(struct invocation *invocation, bool windowed)
{
	struct call call = { .path = PERFD_PATH_PROCESS_FINDINGS, .id = invocation->arguments[0] };
	CLEANUP(json_object_putp) json_object *reply = NULL;

	if (client_call(invocation->client, &call, &reply) < 0)
		return invocation_call_failed(invocation);
	for (size_t i = 0; i < field_length(reply, "findings"); i++) {
		json_object *finding = field_item(reply, "findings", i);

		if (i == 0)
			printf("\nFindings%s\n", windowed ? ", over the process's whole life" : "");
		show_paragraph("  *", 4, "%s", field_string(finding, "text") ?: "-");
		show_paragraph("", 4, "Next: %s", field_string(finding, "next_step") ?: "-");
	}
	return EXIT_SUCCESS;
}

int detail_print(struct invocation *invocation, json_object *process)
{
	bool windowed = !streq(invocation_option(invocation, "window") ?: "all", "all");

	print_identity(process);
	print_time(process, windowed);
	return print_branches(field_get(process, "branches"))
		       ?: print_findings(invocation, windowed);
}
