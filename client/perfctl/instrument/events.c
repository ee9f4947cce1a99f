#include <inttypes.h>
#include <perfd/counters.h>

#include "libperfd/events.h"
#include "perfctl/output/document.h"
#include "perfctl/instrument/pmu_events.h"
#include "perfctl/output/listing.h"
#include "perfctl/output/show.h"
#include "perfctl/verbs.h"

struct catalogue {
	json_object *rows;
	const char *word;
	bool keeps_all;
	size_t n_hidden;
	int last_refusal;
};

/* Whether this user can count the event now: 0, or why not. */
static int probe(const char *code)
{
	struct perfd_counters *group;
	int r = perfd_counters_open(code, &group);

	if (r < 0)
		return r;
	r = perfd_counters_error(group, 0);
	perfd_counters_close(group);
	return r;
}

static void add_row(struct catalogue *catalogue, const struct pmu_event *event, const char *code)
{
	json_object *row;
	int error;

	if (!strcasestr(event->name, catalogue->word) &&
	    !strcasestr(event->description, catalogue->word))
		return;
	error = event->is_local ? probe(code) : -ENOENT;
	if (error && !catalogue->keeps_all) {
		catalogue->n_hidden++;
		catalogue->last_refusal = error;
		return;
	}

	row = document_add(catalogue->rows, NULL, json_object_new_object());
	document_add_text(row, "name", event->name);
	document_add_text(row, "code", code);
	document_add_text(row, "source", event->pmu);
	document_add(row, "available", json_object_new_boolean(!error));
	document_add_text(row, "reason", error ? perfd_event_refusal(error) : NULL);
	document_add_text(row, "description", event->description);
}

static void add_pmu_event(const struct pmu_event *event, void *catalogue)
{
	char code[32];

	snprintf(code, sizeof(code), "r%04" PRIx64, event->raw_code);
	add_row(catalogue, event, code);
}

static void add_named_events(struct catalogue *catalogue)
{
	for (const struct named_event *named = perfd_named_events; named->name; named++) {
		const struct pmu_event event = {
			.pmu = named->type == PERF_TYPE_SOFTWARE ? "software" : "hardware",
			.name = named->name,
			.description = named->description,
			.is_local = true,
		};

		add_row(catalogue, &event, named->name);
	}
}

static int print_events(struct invocation *invocation, json_object *document)
{
	static const struct listing_column columns[] = {
		{ "EVENT", LISTING_TEXT },	 { "CODE", LISTING_TEXT },
		{ "SOURCE", LISTING_TEXT },	 { "STATE", LISTING_TEXT },
		{ "DESCRIPTION", LISTING_NAME },
	};
	CLEANUP(listing_deinit) struct listing listing;
	json_object *row;

	listing_init(&listing, columns, ARRAY_SIZE(columns));
	if (field_length(document, "events") == 0) {
		cli_note("no event matches");
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; (row = field_item(document, "events", i)); i++) {
		listing_add(&listing, field_string(row, "name"));
		listing_add(&listing, field_string(row, "code"));
		listing_add(&listing, field_string(row, "source"));
		listing_add(&listing, field_bool(row, "available") ? "ready" : "unavailable");
		listing_add(&listing, field_string(row, "description"));
	}
	return listing_print(&listing);
}

static int run_events(struct invocation *invocation)
{
	CLEANUP(json_object_putp) json_object *document = json_object_new_object();
	const char *pmu = invocation_option(invocation, "pmu");
	struct catalogue catalogue = {
		.rows = document_add(document, "events", json_object_new_array()),
		.word = invocation->arguments[0] ?: "",
		.keeps_all = pmu || invocation_option(invocation, "all"),
	};
	int n_pmus, status;

	if (!pmu)
		add_named_events(&catalogue);
	n_pmus = pmu_events_visit(pmu, add_pmu_event, &catalogue);
	if (pmu && n_pmus < 0)
		return cli_fail("--pmu needs libpfm4, which is not installed");
	if (pmu && n_pmus == 0) {
		pmu_events_print_pmus(stderr);
		return cli_usage(invocation, "there is no core PMU called '%s'", pmu);
	}

	status = document_show(invocation, document, print_events);
	if (catalogue.n_hidden)
		cli_note("%s unavailable (%s); --all lists every event",
			 show_counted((double)catalogue.n_hidden, "more is", "more are").text,
			 perfd_event_refusal(catalogue.last_refusal));
	if (n_pmus < 0)
		cli_note("install libpfm4 to list the CPU's own events");
	else if (n_pmus == 0)
		cli_note(
			"libpfm4 does not know this CPU; --pmu lists the events of one that it knows");
	return status;
}

const struct verb verb_events = {
	.name = "events",
	.synopsis = "[WORD] [OPTIONS]",
	.summary = "List the counters that this machine offers",
	.description = "Each event is tried, as the user who runs the command. Give its CODE to\n"
		       "perfd_counters_open() or to perf. WORD selects by name or description.\n",
	.examples = "  perfctl events\n"
		    "  perfctl events branch --pmu skl\n",
	.options = {
		{ "all", NULL, "Also list events that cannot be counted here", 'a' },
		{ "pmu", "NAME", "List the events of a CPU by libpfm4's name, such as amd64_fam19h_zen4", 0 },
	},
	.max_arguments = 1,
	.run = run_events,
};
