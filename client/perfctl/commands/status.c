#include <ctype.h>

#include "perfctl/output/listing.h"
#include "perfctl/output/show.h"
#include "perfctl/selection.h"
#include "perfctl/verbs.h"
#include "protocol.h"

#define INDENT 10

static struct shown count(json_object *status, const char *path)
{
	return show_count(field_number(status, path));
}

static void print_sampling(json_object *status)
{
	double uptime_ms = field_number(status, "time_ms") - field_number(status, "start_time_ms");

	if (field_get(status, "replay")) {
		show_paragraph("Recording", INDENT, "%s",
			       field_bool(status, "replay.truncated") ? "truncated" : "complete");
		return;
	}
	show_paragraph("Rate", INDENT, "%s Hz on %s%s, for %s", count(status, "frequency_hz").text,
		       field_u64(status, "cpus") == 1 ? "" : "each of ",
		       show_counted(field_number(status, "cpus"), "CPU", "CPUs").text,
		       show_duration(uptime_ms * NS_PER_MS).text);
	if (field_bool(status, "throttled"))
		show_paragraph("", INDENT, "throttled to %s Hz",
			       count(status, "effective_frequency_hz").text);
}

/* Losses other than lost samples are rare, and get a line only when there are some. */
static void print_losses(json_object *status)
{
	static const char *const losses[][2] = {
		{ "lost_records", "records that found their ring full" },
		{ "foreign_samples", "samples of other pid namespaces" },
		{ "late_map_samples", "samples whose perf map was read too late" },
		{ "failed_allocations", "events not fully counted for want of memory" },
		{ "reader.crashes", "crashes of the file reader" },
		{ "reader.timeouts", "reads of files that took too long" },
	};

	show_paragraph("Lost", INDENT, "samples: %s", count(status, "lost_samples").text);
	for (size_t i = 0; i < ARRAY_SIZE(losses); i++)
		if (field_u64(status, losses[i][0]) > 0)
			show_paragraph("", INDENT, "%s: %s", losses[i][1],
				       count(status, losses[i][0]).text);
}

static void print_stacks(json_object *stacks)
{
	json_object *ends = field_object(stacks, "ends");
	json_object_iter end;
	double n_all = field_number(stacks, "complete");

	if (!ends)
		return;
	json_object_object_foreachC(ends, end)
	{
		n_all += field_number(end.val, "");
	}
	if (!(n_all > 0))
		return;
	show_paragraph("Stacks", INDENT, "%s reach their root",
		       show_percent(field_number(stacks, "complete"), n_all).text);
	json_object_object_foreach (ends, reason, n)
		if (field_u64(n, "") > 0)
			show_paragraph("", INDENT, "%s: %s (%s)", reason, count(n, "").text,
				       show_percent(field_number(n, ""), n_all).text);
}

static void print_history(json_object *history, bool is_replay)
{
	if (!history)
		return;
	show_paragraph(
		"History", INDENT, "%s",
		show_range(field_u64(history, "since_ms"), field_u64(history, "until_ms")).text);
	if (!is_replay)
		show_paragraph("", INDENT, "in %s", field_string(history, "path") ?: "memory only");
	if (field_string(history, "problem"))
		show_paragraph("", INDENT, "not being written: %s",
			       field_string(history, "problem"));
	if (field_u64(history, "deleted_samples") > 0)
		show_paragraph("", INDENT, "samples deleted at a limit: %s",
			       count(history, "deleted_samples").text);
}

static void print_object(const char *name, json_object *object)
{
	char label[INDENT];

	snprintf(label, sizeof(label), "%s", name);
	safe_text(label)[0] = toupper((unsigned char)label[0]);
	json_object_object_foreach (object, key, value) {
		show_paragraph(label, INDENT, "%s: %s", key, json_object_get_string(value) ?: "-");
		label[0] = '\0';
	}
}

/* Prints the objects that no function above knows, such as a source's own or a newer perfd's. */
static void print_other_objects(json_object *status)
{
	static const char *const known[] = { "stacks",	 "history", "reader",
					     "software", "replay",  "caps" };

	if (!field_object(status, ""))
		return;
	json_object_object_foreach (status, name, object) {
		bool is_known = false;

		for (size_t i = 0; i < ARRAY_SIZE(known); i++)
			is_known |= streq(name, known[i]);
		if (!is_known && field_object(object, ""))
			print_object(name, object);
	}
}

static int print_ends(json_object *software)
{
	static const struct listing_column columns[] = {
		{ "WINDOWS ENDED BY", LISTING_TEXT },
		{ "COUNT", LISTING_NUMBER },
		{ "SHARE", LISTING_NUMBER },
	};
	CLEANUP(listing_deinit) struct listing listing;
	json_object *ends = field_object(software, "ends");
	double windows = field_number(software, "windows");

	listing_init(&listing, columns, ARRAY_SIZE(columns));
	if (!ends || !(windows > 0))
		return EXIT_SUCCESS;

	show_paragraph("Windows", INDENT, "%s, of %s on average and at most %s",
		       show_count(windows).text,
		       show_counted(field_number(software, "instructions") / windows, "instruction",
				    "instructions")
			       .text,
		       count(software, "window_instructions").text);
	json_object_object_foreach (ends, reason, n) {
		if (field_u64(n, "") == 0)
			continue;
		listing_add(&listing, reason);
		listing_add(&listing, count(n, "").text);
		listing_add(&listing, show_percent(field_number(n, ""), windows).text);
	}
	putchar('\n');
	return listing_print(&listing);
}

static int print_caps(json_object *caps)
{
	static const struct listing_column columns[] = {
		{ "LIMIT", LISTING_TEXT },
		{ "USED", LISTING_NUMBER },
		{ "OF", LISTING_NUMBER },
		{ "REACHED", LISTING_NUMBER },
	};
	CLEANUP(listing_deinit) struct listing listing;

	listing_init(&listing, columns, ARRAY_SIZE(columns));
	if (!caps)
		return EXIT_SUCCESS;

	json_object_object_foreach (caps, name, cap) {
		struct shown (*show)(double) = strstr(name, "bytes") ? show_bytes : show_count;

		listing_add(&listing, name);
		listing_add(&listing, show(field_number(cap, "used")).text);
		listing_add(&listing, show(field_number(cap, "limit")).text);
		listing_add(&listing, count(cap, "reached").text);
	}
	putchar('\n');
	return listing_print(&listing);
}

static int print_status(struct invocation *invocation, json_object *status)
{
	show_paragraph("perfd", INDENT, "%s (%s) at %s", field_string(status, "version") ?: "-",
		       field_string(status, "architecture") ?: "-",
		       invocation->private_daemon ? "a private socket" : invocation->socket);
	show_paragraph("Source", INDENT, "%s: %s", field_string(status, "source") ?: "-",
		       field_string(status, "source_reason") ?: "-");
	print_sampling(status);
	show_paragraph("Samples", INDENT, "%s: %s in user code, %s in the kernel",
		       count(status, "samples").text, count(status, "user_samples").text,
		       count(status, "kernel_samples").text);
	print_losses(status);
	print_stacks(field_object(status, "stacks"));
	print_history(field_object(status, "history"), field_get(status, "replay"));
	print_other_objects(status);
	return print_ends(field_get(status, "software"))
		       ?: print_caps(field_object(status, "caps"));
}

static int run_status(struct invocation *invocation)
{
	return invocation_open_files(invocation)
		       ?: invocation_show(invocation, &(struct call){ .path = PERFD_PATH_STATUS },
					  print_status);
}

const struct verb verb_status = {
	.name = "status",
	.summary = "Show the source of samples and why, rates, losses and limits",
	.examples = "  perfctl status\n"
		    "  perfctl status --json | jq .lost_samples\n",
	.options = { FROM_OPTION },
	.run = run_status,
};
