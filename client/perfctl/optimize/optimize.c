#include <math.h>

#include "perfctl/export/delivery.h"
#include "perfctl/export/summary.h"
#include "perfctl/optimize/compare.h"
#include "perfctl/optimize/rewrite.h"
#include "perfctl/output/document.h"
#include "perfctl/output/show.h"
#include "perfctl/record/recorder.h"
#include "perfctl/verbs.h"

/* With a thinner profile than this, BOLT would treat code that does run as cold. */
#define SAMPLES_MIN 100
#define UNSEEN_SHARE_MAX 0.10

struct optimizer {
	struct invocation *invocation;
	struct selection selection;
	struct exporter exporter;
	struct recorder recorder;
	struct rewrite rewrite;
	struct comparison comparison;
	bool records;
	uint64_t n_rounds; /* 0 without --compare. */
	struct word output;
	json_object *document;
};

static void optimizer_deinit(struct optimizer *optimizer)
{
	recorder_deinit(&optimizer->recorder);
	rewrite_deinit(&optimizer->rewrite);
	exporter_deinit(&optimizer->exporter);
	selection_deinit(&optimizer->selection);
	json_object_put(optimizer->document);
}

static int fail(const struct optimizer *optimizer, int error)
{
	return cli_fail("%s", exporter_error(&optimizer->exporter, error));
}

/* Whether an option was given that a new recording cannot honour. */
static bool selects_history(const struct optimizer *optimizer)
{
	char *const *values = optimizer->selection.values;

	for (enum selector i = SELECT_UNIT; i < N_SELECTORS; i++)
		if (values[i])
			return true;
	return values[SELECT_COMM] || invocation_option(optimizer->invocation, "from");
}

/* The arguments after BINARY are a command, unless they are pids. */
static int read_target(struct optimizer *optimizer)
{
	struct invocation *invocation = optimizer->invocation;
	char **rest = invocation->arguments + 1;
	bool has_command = *rest && (*rest)[strspn(*rest, "0123456789, ")];
	int status = 0;

	for (char **pid = rest; status == 0 && !has_command && *pid; pid++)
		status = invocation_add_option(invocation, "pid", *pid);
	status = status ?: delivery_select(invocation, &optimizer->selection, 0);
	if (status != 0)
		return status;

	optimizer->recorder = (struct recorder){ invocation, &optimizer->exporter,
						 &optimizer->selection, has_command ? rest : NULL };
	optimizer->records = has_command || invocation_option(invocation, "duration");
	if (!optimizer->records && (invocation_option(invocation, "frequency") ||
				    invocation_option(invocation, "instructions")))
		return cli_usage(invocation, "-F and --instructions need a command, or --duration");
	if (!optimizer->records)
		return 0;

	if (!recorder_has_one_target(&optimizer->recorder) || selects_history(optimizer))
		return cli_usage(invocation,
				 "give a command; or --duration with --pid or --cgroup; "
				 "or a selection of history");
	return 0;
}

static int read_options(struct optimizer *optimizer)
{
	struct invocation *invocation = optimizer->invocation;
	const char *rounds = invocation_option(invocation, "compare"), *option;
	const char *output = invocation_option(invocation, "output");
	size_t n = 0;

	if (rounds &&
	    parse_number(rounds, COMPARE_ROUNDS_MIN, COMPARE_ROUNDS_MAX, &optimizer->n_rounds) < 0)
		return cli_usage(invocation, "--compare is '%s', but must be from %d to %d rounds",
				 rounds, COMPARE_ROUNDS_MIN, COMPARE_ROUNDS_MAX);
	if (rounds && (!optimizer->recorder.arguments || invocation_option(invocation, "duration")))
		return cli_usage(invocation, "--compare needs a command that ends by itself");
	if (output && streq(output, "-"))
		return cli_usage(invocation, "-o must name a file");

	for (size_t i = 0; (option = invocation_next_option(invocation, "bolt-option", &i));) {
		if (n == REWRITE_OPTIONS_MAX)
			return cli_usage(invocation, "give --bolt-option at most %zu times", n);
		optimizer->rewrite.options[n++] = option;
	}
	optimizer->rewrite.original_path = invocation_option(invocation, "original");
	optimizer->exporter.data.options.tool = invocation_option(invocation, "tool");
	optimizer->exporter.data.options.estimates_misses =
		invocation_option(invocation, "estimate-misses");
	return 0;
}

static int check_needs(struct optimizer *optimizer)
{
	struct invocation *invocation = optimizer->invocation;
	struct exporter *exporter = &optimizer->exporter;
	const struct image *image = &exporter->data.image;
	const char *output = invocation_option(invocation, "output");
	int r = exporter_open_binary(exporter, invocation->arguments[0])
			?: rewrite_prepare(&optimizer->rewrite, exporter);

	if (r < 0)
		return fail(optimizer, r);
	output = word_format(&optimizer->output, "%s%s", output ?: invocation->arguments[0],
			     output ? "" : ".bolt");
	r = rewrite_check_output(output);
	if (r < 0)
		return cli_fail("cannot write a program to %s: %s", output, strerror(-r));
	r = delivery_refuse_overwrite(invocation, output, image)
		    ?: delivery_refuse_overwrite(invocation, output, &optimizer->rewrite.original);
	if (r == 0 && optimizer->records)
		r = recorder_prepare(&optimizer->recorder);
	if (r != 0 || optimizer->n_rounds == 0)
		return r;

	optimizer->comparison.arguments = optimizer->recorder.arguments;
	optimizer->comparison.binary = image->path;
	optimizer->comparison.is_run_directly = image_is_at(&exporter->leads.program, image->path);
	r = comparison_prepare(&optimizer->comparison, &exporter->data.problem);
	return r < 0 ? fail(optimizer, r) : 0;
}

static int check_coverage(struct optimizer *optimizer)
{
	struct coverage coverage;

	if (coverage_measure(&optimizer->exporter.data, &coverage) < 0)
		return cli_fail("out of memory");
	coverage_print(&coverage);
	summary_print_gaps(&optimizer->exporter);
	document_add_number(optimizer->document, "samples", (double)coverage.n_samples);
	coverage_add_to(&coverage, optimizer->document);

	if (coverage.n_samples >= SAMPLES_MIN &&
	    (double)coverage.n_edges_seen_once <= UNSEEN_SHARE_MAX * (double)coverage.n_branches)
		return 0;
	return cli_fail("%s too few to optimize %s by: %s",
			show_counted((double)coverage.n_samples, "sample is", "samples are").text,
			optimizer->exporter.data.image.path,
			optimizer->records
				? "give it more work, or run it in a loop, for some seconds"
				: "select a longer range, or record a command");
}

static int write_copy(struct optimizer *optimizer)
{
	struct exporter *exporter = &optimizer->exporter;
	struct rewrite *rewrite = &optimizer->rewrite;
	const char *input = rewrite->original.path ?: exporter->data.image.path;
	struct call call = {};
	int r;

	if (optimizer->records)
		call = recorder_selection(&optimizer->recorder);
	else
		selection_apply(&optimizer->selection, &call, NULL);
	r = delivery_gather(optimizer->invocation, exporter, &call);
	delivery_print_range(&optimizer->selection, exporter);
	r = r ?: check_coverage(optimizer);
	if (r != 0)
		return r;

	cli_note("running %s on %s", rewrite->bolt, input);
	r = rewrite_run(rewrite, exporter, optimizer->output.text);
	if (r < 0)
		return fail(optimizer, r);
	if (rewrite->lost_debug_info)
		cli_note("BOLT could not update the debug information, so the copy has none");
	cli_note("wrote %s", optimizer->output.text);
	document_add_text(optimizer->document, "output", optimizer->output.text);
	document_add_text(optimizer->document, "binary", input);
	return 0;
}

static void add_ratio(json_object *document, const char *key, struct ratio ratio)
{
	json_object *object = document_add(document, key, json_object_new_object());

	document_add_number(object, "ratio", ratio.mean);
	document_add_number(object, "low", ratio.low);
	document_add_number(object, "high", ratio.high);
}

static int compare_versions(struct optimizer *optimizer)
{
	struct comparison *comparison = &optimizer->comparison;
	bool is_shown = tcgetpgrp(STDERR_FILENO) == getpgrp();
	json_object *result;
	int r = 0;

	command_finish(&optimizer->recorder.command);
	comparison->exit_status = optimizer->recorder.command.exit_status;
	cli_note("timing both versions, %ju times each", (uintmax_t)optimizer->n_rounds);
	while (r == 0 && comparison->n_rounds < optimizer->n_rounds) {
		if (is_shown)
			fprintf(stderr, "perfctl: round %u\r", comparison->n_rounds + 1);
		r = comparison_add_round(comparison, optimizer->output.text,
					 &optimizer->exporter.data.problem);
		fputs(is_shown ? "\033[K" : "", stderr);
	}
	if (r < 0)
		return fail(optimizer, r);

	result = document_add(optimizer->document, "comparison", json_object_new_object());
	document_add_number(result, "rounds", comparison->n_rounds);
	document_add_number(result, "before_ns",
			    round(comparison->old_wall_ns / comparison->n_rounds));
	document_add_number(result, "after_ns",
			    round(comparison->new_wall_ns / comparison->n_rounds));
	add_ratio(result, "wall", ratio_from_logs(comparison->wall_logs, comparison->n_rounds));
	add_ratio(result, "cpu", ratio_from_logs(comparison->cpu_logs, comparison->n_rounds));
	return 0;
}

static int print_comparison(struct invocation *invocation, json_object *document)
{
	json_object *result = field_get(document, "comparison");
	double low = field_number(result, "wall.low"), high = field_number(result, "wall.high");
	const char *verdict = "no gain beyond the noise";

	if (!result)
		return 0;
	if (low > 1)
		verdict = "faster";
	else if (high < 1)
		verdict = "slower";
	printf("%s: %s against %s, %.3f times as fast (%.3f to %.3f, at 95%% confidence)\n",
	       verdict, show_duration(field_number(result, "after_ns")).text,
	       show_duration(field_number(result, "before_ns")).text,
	       field_number(result, "wall.ratio"), low, high);
	printf("by CPU time: %.3f (%.3f to %.3f)\n", field_number(result, "cpu.ratio"),
	       field_number(result, "cpu.low"), field_number(result, "cpu.high"));
	return 0;
}

static int run_optimize(struct invocation *invocation)
{
	CLEANUP(optimizer_deinit)
	struct optimizer optimizer = { invocation, .exporter.format = &format_bolt,
				       .document = json_object_new_object() };
	int status = read_target(&optimizer) ?: read_options(&optimizer) ?: check_needs(&optimizer);
	int command_status;

	if (status == 0 && optimizer.records)
		status = recorder_run(&optimizer.recorder);
	if (status == 0) {
		status = write_copy(&optimizer);
		if (status != 0 && optimizer.records)
			recorder_rescue(&optimizer.recorder, optimizer.output.text);
	}
	command_status = recorder_finish(&optimizer.recorder);

	if (status == 0 && optimizer.n_rounds > 0 && !optimizer.recorder.command.was_interrupted)
		status = compare_versions(&optimizer);
	status = status ?: document_show(invocation, optimizer.document, print_comparison);
	return command_status ?: status;
}

const struct verb verb_optimize = {
	.name = "optimize",
	.synopsis = "[OPTIONS] BINARY [-- COMMAND...]",
	.summary = "Write a faster copy of a program or library, with BOLT",
	.description = "It records the command, or takes the selection of history, and has llvm-bolt lay\n"
		       "out a copy of the binary by that profile. The binary must have been linked with\n"
		       "-Wl,--emit-relocs, and is never changed. Large programs gain most.\n",
	.examples = "  perfctl optimize --compare 10 ./compiler -- ./compiler big.c\n"
		    "  perfctl optimize -o fast/libdb.so libdb.so -- make check\n"
		    "  sudo perfctl optimize /opt/bin/server --uid www-data --since yesterday\n",
	.options = {
		{ "output", "FILE", "Where to write the copy (default BINARY.bolt)", 'o' },
		{ "compare", "N",
		  "Afterwards, time the command N times with the binary and with the copy", 0 },
		{ "original", "PATH",
		  "If BINARY is itself BOLT's output: the file that it was made from", 0 },
		{ "tool", "PATH", "The llvm-bolt to run (default: the newest)", 0 },
		{ "bolt-option", "TEXT", "Pass this on to llvm-bolt; repeat it for several", 0, true },
		ESTIMATE_MISSES_OPTION,
		RECORDER_OPTIONS,
		ALL_USERS_OPTION,
		SELECTION_OPTIONS,
	},
	.min_arguments = 1,
	.max_arguments = INT_MAX,
	.skips_debuginfod = true,
	.run = run_optimize,
};
