#include "perfctl/export/delivery.h"
#include "perfctl/output/document.h"
#include "perfctl/output/listing.h"
#include "perfctl/output/show.h"
#include "perfctl/verbs.h"
#include "protocol.h"

static int print_binaries(struct invocation *invocation, json_object *reply)
{
	static const struct listing_column columns[] = {
		{ "SAMPLES", LISTING_NUMBER }, { "BRANCHES", LISTING_NUMBER },
		{ "UID", LISTING_NUMBER },     { "BUILD ID", LISTING_TEXT },
		{ "BINARY", LISTING_NAME },
	};
	CLEANUP(listing_deinit) struct listing listing;
	json_object *entry;

	listing_init(&listing, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; (entry = field_item(reply, "profiles", i)); i++) {
		if (!streq(field_string(entry, "kind") ?: "", "file"))
			continue;
		listing_add(&listing, show_count(field_number(entry, "samples")).text);
		listing_add(&listing, show_count(field_number(entry, "branches")).text);
		listing_add(&listing, show_number(field_number(entry, "uid")).text);
		listing_addf(&listing, "%.12s", field_string(entry, "build_id") ?: "-");
		listing_add(&listing, field_string(entry, "path") ?: "");
	}
	if (field_bool(reply, "truncated"))
		cli_note("only the %d busiest are listed; a selection narrows the list",
			 PERFD_LIMIT_MAX);
	return listing_print(&listing);
}

static int list_binaries(struct invocation *invocation, const struct selection *selection)
{
	struct call call = { .path = PERFD_PATH_PROFILES, .timeout_s = CALL_NO_TIMEOUT };

	call_add(&call, "limit", WORD("%d", PERFD_LIMIT_MAX));
	return selection_show(selection, invocation, call, NULL, print_binaries);
}

/* Among all that a user has run, the busiest binary is seldom the one that they mean. */
static bool narrows_binaries(const struct invocation *invocation, const struct selection *selection)
{
	char *const *values = selection->values;

	return invocation_option(invocation, "from") || values[SELECT_PID] || values[SELECT_COMM] ||
	       values[SELECT_CGROUP] || values[SELECT_UNIT] || values[SELECT_CONTAINER] ||
	       values[SELECT_POD];
}

static int run_export(struct invocation *invocation)
{
	CLEANUP(selection_deinit) struct selection selection = {};
	CLEANUP(exporter_deinit) struct exporter exporter = {};
	int status = delivery_select(invocation, &selection, invocation->n_arguments);
	struct call call = {};

	if (invocation_option(invocation, "list"))
		return status ?: list_binaries(invocation, &selection);

	status = status ?: delivery_prepare(invocation, &exporter);
	if (status != 0)
		return status;
	if (exporter.format->needs_binary && !exporter.data.image.binary &&
	    !narrows_binaries(invocation, &selection))
		return cli_usage(invocation, "say which program or library, with --binary PATH; "
					     "--list shows those that have a profile");

	leads_add_processes(&exporter.leads, selection.values[SELECT_PID]);
	selection_apply(&selection, &call, NULL);
	status = delivery_gather(invocation, &exporter, &call)
			 ?: delivery_write(invocation, &exporter);
	delivery_print_range(&selection, &exporter);
	return status;
}

const struct verb verb_export = {
	.name = "export",
	.synopsis = "-o FILE [--format FORMAT] [OPTIONS] [PID...]",
	.summary = "Write a recording file, or a profile for an optimizer or viewer",
	.description = "It holds your own samples since perfd started, unless the options select others.\n"
		       "Without --format it is a recording file, which --from reads. Formats for\n"
		       "optimizers add up all of the processes that ran one build of one binary.\n",
	.examples = "  perfctl export --list\n"
		    "  perfctl export --binary ./server --format clang -o server.prof\n"
		    "  sudo perfctl export --all-users --since 03:00 --until 03:10 -o night.perfd\n"
		    "  perfctl export --from night.perfd --format folded -o night.txt\n",
	.options = {
		DELIVERY_OPTIONS,
		{ "list", NULL, "Show the binaries that have a profile", 'l' },
		SELECTION_OPTIONS,
	},
	.max_arguments = INT_MAX,
	.run = run_export,
};
