#include <limits.h>

#include "perfctl/binary/debuginfod.h"
#include "perfctl/output/listing.h"
#include "perfctl/output/show.h"
#include "perfctl/selection.h"
#include "perfctl/verbs.h"
#include "protocol.h"

static int print_stripped(struct invocation *invocation, json_object *reply)
{
	static const struct listing_column columns[] = {
		{ "SHARE", LISTING_NUMBER },
		{ "TOTAL", LISTING_NUMBER },
		{ "FILE", LISTING_NAME },
		{ "DEBUG FILE", LISTING_TEXT },
	};
	double n_samples = field_number(reply, "samples");
	CLEANUP(listing_deinit) struct listing listing;
	json_object *file;
	int status;

	listing_init(&listing, columns, ARRAY_SIZE(columns));
	if (field_length(reply, "stripped") == 0) {
		cli_note("no sample here lacks a name for want of a debug file");
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; (file = field_item(reply, "stripped", i)); i++) {
		listing_add(&listing, show_percent(field_number(file, "samples"), n_samples).text);
		listing_add(&listing,
			    show_percent(field_number(file, "total_samples"), n_samples).text);
		listing_add(&listing, field_string(file, "path"));
		listing_add(&listing, field_string(file, "debug_path"));
	}
	status = listing_print(&listing);

	for (size_t i = 0; (file = field_item(reply, "stripped", i)); i++)
		if (field_string(file, "refused"))
			show_paragraph("Refused", 8, "%s: %s",
				       field_string(file, "refused_path") ?: "-",
				       field_string(file, "refused"));
	return status;
}

static int run_symbols(struct invocation *invocation)
{
	CLEANUP(selection_deinit) struct selection selection = {};
	struct call chosen = {};
	int status = selection_init(&selection, invocation, invocation->n_arguments);

	if (status != 0)
		return status;
	selection_apply(&selection, &chosen, NULL);
	debuginfod_name_samples(invocation->client, chosen, 0);
	return selection_show(&selection, invocation, (struct call){ .path = PERFD_PATH_SYMBOLS },
			      NULL, print_stripped);
}

const struct verb verb_symbols = {
	.name = "symbols",
	.synopsis = "[PID...] [OPTIONS]",
	.summary = "List stripped files whose code has no names, and fetch their symbols",
	.description =
		"SHARE is the share of the samples in a file's nameless code, and TOTAL also\n"
		"counts what that calls. DEBUG FILE would name it, in history too. If\n"
		"DEBUGINFOD_URLS is set, all that its servers have are fetched first.\n",
	.examples = "  perfctl symbols --unit postgresql\n"
		    "  DEBUGINFOD_URLS=http://localhost:8002 perfctl symbols --since yesterday\n",
	.options = { SELECTION_OPTIONS },
	.max_arguments = INT_MAX,
	.skips_debuginfod = true,
	.run = run_symbols,
};
