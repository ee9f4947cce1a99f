#include "perfctl/output/listing.h"
#include "perfctl/output/show.h"
#include "perfctl/verbs.h"
#include "protocol.h"

static const struct listing_column columns[] = {
	{ "REGION", LISTING_NAME },   { "COUNT", LISTING_NUMBER }, { "TOTAL", LISTING_NUMBER },
	{ "SELF", LISTING_NUMBER },   { "MIN", LISTING_NUMBER },   { "P50", LISTING_NUMBER },
	{ "P90", LISTING_NUMBER },    { "P99", LISTING_NUMBER },   { "MAX", LISTING_NUMBER },
	{ "LOCATION", LISTING_NAME },
};

static const char *const durations[] = {
	"total_ns", "self_ns", "min_ns", "p50_ns", "p90_ns", "p99_ns", "max_ns",
};

static const struct listing_column counter_columns[] = {
	{ "REGION", LISTING_NAME },	{ "COUNTER", LISTING_TEXT },  { "TOTAL", LISTING_NUMBER },
	{ "PER PASS", LISTING_NUMBER }, { "LOCATION", LISTING_NAME },
};

static int print_times(json_object *reply)
{
	CLEANUP(listing_deinit) struct listing listing;
	json_object *row;

	listing_init(&listing, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; (row = field_item(reply, "regions", i)); i++) {
		listing_add(&listing, field_string(row, "name"));
		listing_add(&listing, show_number(field_number(row, "count")).text);
		for (size_t j = 0; j < ARRAY_SIZE(durations); j++)
			listing_add(&listing, show_duration(field_number(row, durations[j])).text);
		listing_add(&listing, field_string(row, "location"));
	}
	return listing_print(&listing);
}

static int print_counters(json_object *reply)
{
	CLEANUP(listing_deinit) struct listing listing;
	json_object *row, *counter;

	listing_init(&listing, counter_columns, ARRAY_SIZE(counter_columns));
	for (size_t i = 0; (row = field_item(reply, "regions", i)); i++) {
		for (size_t j = 0; (counter = field_item(row, "counters", j)); j++) {
			double total = field_number(counter, "total");
			bool is_available = field_get(counter, "total");

			listing_add(&listing, field_string(row, "name"));
			listing_add(&listing, field_string(counter, "name"));
			listing_add(&listing,
				    is_available ? show_number(total).text : "unavailable");
			if (is_available)
				listing_addf(&listing, "%.1f",
					     total / field_number(counter, "count"));
			else
				listing_add(&listing, NULL);
			listing_add(&listing, field_string(row, "location"));
		}
	}
	if (listing.n_cells == 0)
		return EXIT_SUCCESS;
	putchar('\n');
	return listing_print(&listing);
}

static int print_regions(struct invocation *invocation, json_object *reply)
{
	size_t n_rows = field_length(reply, "regions");
	int status = n_rows ? print_times(reply) ?: print_counters(reply) : EXIT_SUCCESS;

	if (field_bool(reply, "incomplete"))
		cli_note(
			"some totals are missing: their memory was damaged, or perfd could not keep it");
	else if (field_number(reply, "matched") == 0)
		cli_note("process %s has no regions; <perfd/timer.h> makes them",
			 invocation->arguments[0]);
	if (field_bool(reply, "truncated"))
		cli_note("showing %zu of %s; --limit shows more", n_rows,
			 show_counted(field_number(reply, "matched"), "region", "regions").text);
	if (field_number(reply, "dropped") > 0)
		cli_note("%s not recorded: the program has too many regions",
			 show_counted(field_number(reply, "dropped"), "pass was", "passes were")
				 .text);
	return status;
}

static int run_regions(struct invocation *invocation)
{
	struct call call = {
		.path = PERFD_PATH_REGIONS,
		.id = invocation->arguments[0],
		.query = {
			{ "limit", invocation_option(invocation, "limit") },
			{ "sort", invocation_option(invocation, "sort") },
		},
	};

	return invocation_check_pid(invocation, call.id)
		       ?: invocation_show(invocation, &call, print_regions);
}

const struct verb verb_regions = {
	.name = "regions",
	.synopsis = "PID [OPTIONS]",
	.summary = "Show the regions that a process times with libperfd",
	.description = "Totals are over all threads, and stay after the process has exited. SELF leaves\n"
		       "out the time in nested regions.\n",
	.examples = "  perfctl regions 4242\n"
		    "  perfctl regions $(pidof -s compiler) --sort self_ns --limit 10\n",
	.options = {
		{ "sort", "KEY",
		  "Sort by total_ns (the default), self_ns, count, max_ns or name", 's' },
		{ "limit", "N", "Show at most N rows", 'n' },
	},
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run_regions,
};
