#include "perfctl/output/listing.h"
#include "perfctl/output/show.h"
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
	show_paragraph("Rate", INDENT, "%s Hz on each of %s CPUs, for %s",
		       count(status, "frequency_hz").text, count(status, "cpus").text,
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

	show_paragraph("Windows", INDENT, "%s, of %s instructions on average and at most %s",
		       show_count(windows).text,
		       show_count(field_number(software, "instructions") / windows).text,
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
		       field_string(status, "architecture") ?: "-", invocation->socket);
	show_paragraph("Source", INDENT, "%s: %s", field_string(status, "source") ?: "-",
		       field_string(status, "source_reason") ?: "-");
	print_sampling(status);
	show_paragraph("Samples", INDENT, "%s: %s in user code, %s in the kernel",
		       count(status, "samples").text, count(status, "user_samples").text,
		       count(status, "kernel_samples").text);
	print_losses(status);
	return print_ends(field_get(status, "software"))
		       ?: print_caps(field_object(status, "caps"));
}

static int run_status(struct invocation *invocation)
{
	return invocation_show(invocation, &(struct call){ .path = PERFD_PATH_STATUS },
			       print_status);
}

const struct verb verb_status = {
	.name = "status",
	.summary = "Show the source of samples and why, rates, losses and limits",
	.examples = "  perfctl status\n"
		    "  perfctl status --json | jq .lost_samples\n",
	.run = run_status,
};
