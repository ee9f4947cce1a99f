#include "perfctl/output/document.h"
#include "perfctl/output/listing.h"
#include "perfctl/profile/exporter.h"
#include "perfctl/output/show.h"
#include "perfctl/verbs.h"

static int print_binaries(struct invocation *invocation, json_object *document)
{
	static const struct listing_column columns[] = {
		{ "SAMPLES", LISTING_NUMBER }, { "BRANCHES", LISTING_NUMBER },
		{ "DROPPED", LISTING_NUMBER }, { "UID", LISTING_NUMBER },
		{ "BUILD ID", LISTING_TEXT },  { "BINARY", LISTING_NAME },
	};
	CLEANUP(listing_deinit) struct listing listing;
	json_object *entry;

	listing_init(&listing, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; (entry = field_item(document, "profiles", i)); i++) {
		double n_branches = field_number(entry, "branches");

		if (!entry_is_kind(entry, "file"))
			continue;
		listing_add(&listing, show_count(field_number(entry, "samples")).text);
		listing_add(&listing, show_count(n_branches).text);
		listing_add(&listing,
			    show_percent(field_number(entry, "dropped_branches"), n_branches).text);
		listing_add(&listing, show_number(field_number(entry, "uid")).text);
		listing_addf(&listing, "%.12s", field_string(entry, "build_id") ?: "-");
		listing_add(&listing, entry_path(entry));
	}
	return listing_print(&listing);
}

static int list_binaries(struct exporter *exporter)
{
	CLEANUP(json_object_putp) json_object *document = json_object_new_object();
	int status = catalog_load(&exporter->catalog);

	document_add(document, "profiles", json_object_get(exporter->catalog.entries));
	return status ?: document_show(exporter->invocation, document, print_binaries);
}

static int run_export(struct invocation *invocation)
{
	CLEANUP(exporter_deinit) struct exporter exporter = {};
	int status = exporter_init(&exporter, invocation);

	if (invocation_option(invocation, "list"))
		return status ?: list_binaries(&exporter);

	status = status ?: exporter_prepare(&exporter);
	if (status == 0 && !exporter.data.image.binary && !exporter.format->takes_all_binaries)
		return cli_usage(invocation, "say which program or library, with --binary PATH; "
					     "--list shows those that have a profile");
	status = status ?: catalog_load(&exporter.catalog);
	return status ?: exporter_write(&exporter);
}

const struct verb verb_export = {
	.name = "export",
	.synopsis = "--binary PATH --format FORMAT -o FILE",
	.summary = "Write a profile for an optimizer from what perfd has gathered",
	.description = "The profile adds up all of your processes that ran that build, since perfd\n"
		       "started. For pprof, leaving out --binary gives all binaries and JIT code.\n",
	.examples = "  perfctl export --list\n"
		    "  perfctl export --binary ./server --format bolt -o server.bolt.txt\n"
		    "  sudo perfctl export --all-users --format pprof -o machine.pb.gz\n",
	.options = {
		EXPORTER_OPTIONS,
		{ "list", NULL, "Show the binaries that have a profile", 'l' },
	},
	.run = run_export,
};
