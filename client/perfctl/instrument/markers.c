#include "perfctl/instrument/marked_report.h"
#include "perfctl/output/listing.h"
#include "perfctl/output/show.h"
#include "perfctl/verbs.h"

static void print_measured(json_object *measured, const char *indent)
{
	json_object *types = field_get(measured, "types");
	double samples = field_number(measured, "samples"), taken = field_number(measured, "taken");
	double all = field_number(measured, "process_samples");

	printf("%smeasured:  %s of the process (%s of %s)", indent, show_percent(samples, all).text,
	       show_count(samples).text, show_samples(all).text);
	if (field_get(measured, "taken"))
		printf("; %s taken", show_counted(taken, "branch", "branches").text);
	json_object_object_foreach (types, type, count)
		printf(", %s %s", show_percent(json_object_get_double(count), taken).text, type);
	if (field_get(measured, "not_taken"))
		printf("; %s not taken", show_count(field_number(measured, "not_taken")).text);
	if (field_get(measured, "mispredicted"))
		printf("; %s mispredicted",
		       show_count(field_number(measured, "mispredicted")).text);
	putchar('\n');
}

static void print_span(json_object *span, const char *indent)
{
	json_object *predicted = field_get(span, "predicted");

	if (predicted)
		safe_print_line(
			stdout,
			"%spredicted: %.2f cycles a pass on %s (%.2f by throughput alone), IPC %.2f",
			indent, field_number(predicted, "cycles"), field_string(predicted, "cpu"),
			field_number(predicted, "throughput_cycles"),
			field_number(predicted, "ipc"));
	if (field_get(span, "measured"))
		print_measured(field_get(span, "measured"), indent);
}

static int print_code(json_object *region)
{
	CLEANUP(listing_deinit) struct listing listing;
	json_object *measured = field_get(region, "measured"), *line;

	listing_init(&listing, NULL, 0);
	if (measured) {
		listing_add_column(&listing, "SHARE", LISTING_NUMBER);
		listing_add_column(&listing, "TAKEN", LISTING_NUMBER);
		listing_add_column(&listing, "RATE", LISTING_NUMBER);
	}
	listing_add_column(&listing, "ADDRESS", LISTING_NUMBER);
	listing_add_column(&listing, "INSTRUCTION", LISTING_TEXT);

	for (size_t i = 0; (line = field_item(region, "code", i)); i++) {
		double samples = field_number(line, "samples"), taken = field_number(line, "taken");
		double not_taken = field_number(line, "not_taken");
		bool is_branch = taken > 0 || not_taken > 0;

		if (measured) {
			struct shown share =
				show_percent(samples, field_number(measured, "samples"));

			listing_add(&listing, samples > 0 ? share.text : "");
			listing_add(&listing, is_branch ? show_count(taken).text : "");
			listing_add(&listing,
				    is_branch ? show_percent(taken, taken + not_taken).text : "");
		}
		listing_add(&listing, field_string(line, "address"));
		listing_add(&listing, field_string(line, "text"));
	}
	return listing_print(&listing);
}

static int print_region(json_object *region)
{
	double n_begins = field_number(region, "begins"), n_ends = field_number(region, "ends");
	const char *function = field_string(region, "function");
	json_object *loop;

	safe_print_line(
		stdout, "%s at %s%s%s: %s", field_string(region, "name") ?: "(unnamed)",
		field_string(region, "address"), function ? " in " : "", function ?: "",
		show_counted(field_number(region, "instructions"), "instruction", "instructions")
			.text);
	if (n_ends == 0)
		puts("  no end marker follows, so this runs to the end of the function");
	else if (n_begins > 1 || n_ends > 1)
		printf("  the compiler copied the markers: %.0f begin, %.0f end\n", n_begins,
		       n_ends);
	if (field_bool(region, "traps"))
		puts("  these markers trap if they are run");
	print_span(region, "  ");

	for (size_t i = 0; (loop = field_item(region, "loops", i)); i++) {
		printf("  loop at %s: %s\n", field_string(loop, "address"),
		       show_counted(field_number(loop, "instructions"), "instruction",
				    "instructions")
			       .text);
		print_span(loop, "    ");
	}
	return field_length(region, "code") ? print_code(region) : EXIT_SUCCESS;
}

static int print_markers(struct invocation *invocation, json_object *document)
{
	double n_stray_ends = field_number(document, "stray_ends");
	json_object *region;
	int status = EXIT_SUCCESS;

	for (size_t i = 0; !status && (region = field_item(document, "regions", i)); i++) {
		if (i > 0)
			putchar('\n');
		status = print_region(region);
	}
	if (n_stray_ends > 0)
		cli_note("end markers that no begin marker leads to: %.0f", n_stray_ends);
	else if (field_length(document, "regions") == 0)
		cli_note("%s has no markers; libperfd's are built in by -DPERFD_MARKERS",
			 invocation->arguments[0]);
	return status;
}

static int show_markers(struct invocation *invocation, const struct marked_report *report,
			const struct marked_code *marked)
{
	CLEANUP(json_object_putp) json_object *document = json_object_new_object();
	json_object *regions;
	int status = 0;

	document_add_text(document, "path", invocation->arguments[0]);
	document_add_text(document, "build_id", report->binary->build_id);
	document_add_number(document, "stray_ends", (double)marked->n_stray_ends);
	regions = document_add(document, "regions", json_object_new_array());
	for (size_t i = 0; !status && i < marked->n_regions; i++)
		status =
			marked_report_region(report, &marked->regions[i],
					     document_add(regions, NULL, json_object_new_object()));
	return status ?: document_show(invocation, document, print_markers);
}

static int run_markers(struct invocation *invocation)
{
	const char *path = invocation->arguments[0];
	CLEANUP(selection_deinit) struct selection selection = {};
	CLEANUP(binary_freep) struct binary *binary = NULL;
	CLEANUP(marked_code_deinit) struct marked_code marked = {};
	CLEANUP(marked_profile_deinit) struct marked_profile profile = {};
	struct marked_report report = { .cpu = invocation_option(invocation, "cpu") };
	int r = selection_init(&selection, invocation, 0);

	if (r != 0)
		return r;
	if (!selection_is_empty(&selection) || invocation->private_daemon)
		report.profile = &profile;
	r = binary_open(path, &binary) ?: marked_code_find(&marked, binary);
	if (r == -E2BIG)
		return cli_fail("%s: its markers enclose more than %d instructions", path,
				MARKED_MAX_INSTRUCTIONS);
	if (r < 0)
		return cli_fail("%s: %s", path, binary_strerror(r));

	report.binary = binary;
	report.predicts = report.cpu || invocation_option(invocation, "mca");
	r = report.profile ? marked_profile_load(&profile, invocation, &selection, path, binary)
			   : 0;
	return r ?: show_markers(invocation, &report, &marked);
}

const struct verb verb_markers = {
	.name = "markers",
	.synopsis = "BINARY [OPTIONS]",
	.summary = "Disassemble the code between markers",
	.description = "BINARY is a program, library or object file with libperfd's or IACA's markers.\n"
		       "A selection, such as --pid, adds what perfd has measured; only that needs the\n"
		       "daemon. SHARE is of the region's samples, and RATE how often a branch was taken.\n",
	.examples = "  perfctl markers ./codec --mca\n"
		    "  perfctl markers ./codec --cpu skylake\n"
		    "  perfctl markers ./codec --mca --pid $(pidof codec)\n",
	.options = {
		{ "mca", NULL, "Add llvm-mca's prediction for each region and its loops", 0 },
		{ "cpu", "NAME", "Like --mca, for this CPU; 'llvm-mca -mcpu=help' lists them", 0 },
		SELECTION_OPTIONS,
	},
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run_markers,
};
