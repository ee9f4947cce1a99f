#include "perfctl/export/delivery.h"
#include "perfctl/output/show.h"
#include "perfctl/record/recorder.h"
#include "perfctl/verbs.h"

/* Only warns, since choose_binary() may yet pick another binary than the command's program. */
static void warn_of_program(struct exporter *exporter)
{
	const struct image *program = &exporter->leads.program;

	if (!exporter->data.image.binary && program->binary && !is_launcher(program->path) &&
	    exporter->format->check)
		exporter->format->check(program, &exporter->caveat);
	delivery_print_caveat(exporter);
}

/* Notes if over half of the samples were other users', as when a server's workers leave root. */
static bool left_out_most(const struct recorder *recorder)
{
	uint64_t n_recorded = field_u64(recorder->state, "samples");
	const struct profile_data *data = &recorder->exporter->data;
	uint64_t n_kept = counts_all_samples(&data->breakdown.profile.total);

	if (recorder->selection->values[SELECT_UID] || data->header.gaps ||
	    n_kept * 2 >= n_recorded)
		return false;
	cli_note("that leaves out %s of other users; --uid or --all-users takes those",
		 show_samples((double)(n_recorded - n_kept)).text);
	return true;
}

static int record_and_write(struct recorder *recorder)
{
	struct invocation *invocation = recorder->invocation;
	int status = recorder_run(recorder);
	struct call selection = recorder_selection(recorder);

	if (status != 0)
		return status;
	selection_fetch_names(invocation, selection);
	status = delivery_gather(invocation, recorder->exporter, &selection)
			 ?: delivery_write(invocation, recorder->exporter);
	if (status != 0 || left_out_most(recorder))
		recorder_rescue(recorder, invocation_option(invocation, "output"));
	return status;
}

static int run_record(struct invocation *invocation)
{
	CLEANUP(selection_deinit) struct selection selection = {};
	CLEANUP(exporter_deinit) struct exporter exporter = {};
	CLEANUP(recorder_deinit)
	struct recorder recorder = { invocation, &exporter, &selection,
				     invocation->n_arguments > 0 ? invocation->arguments : NULL };
	int status = delivery_select(invocation, &selection, 0);

	if (status == 0 && !recorder_has_one_target(&recorder))
		return cli_usage(invocation, "give one of a command, --pid and --cgroup");
	status = status ?: delivery_prepare(invocation, &exporter) ?: recorder_prepare(&recorder);
	status = status
			 ?: delivery_refuse_overwrite(invocation,
						      invocation_option(invocation, "output"),
						      &exporter.leads.program);
	if (status != 0)
		return status;

	warn_of_program(&exporter);
	status = record_and_write(&recorder);
	return recorder_finish(&recorder) ?: status;
}

const struct verb verb_record = {
	.name = "record",
	.synopsis = "-o FILE [--format FORMAT] [OPTIONS] [-- COMMAND...]",
	.summary = "Sample a command, process or cgroup closely, and write a profile",
	.description = "It records until the command exits, the duration is over or you press Ctrl-C,\n"
		       "and passes on the command's exit status. Children are recorded too. Without\n"
		       "--format it writes a recording file, from which --from gives every view and\n"
		       "format. Without --binary, an optimizer's profile is for the program that was\n"
		       "run, or for the program or library in which nearly all the time was spent.\n",
	.examples = "  perfctl record -o run.perfd -- ./sort input.txt\n"
		    "  perfctl record --format clang -o server.prof --pid 4242 --duration 30s\n"
		    "  sudo perfctl record --format pprof -o web.pb.gz --all-users \\\n"
		    "      --cgroup /system.slice/nginx.service --duration 1m\n",
	.options = {
		DELIVERY_OPTIONS,
		{ "uid", "USER", "Take this user's samples, not your own (root only)", 0 },
		{ "pid", "PID", "Record this process and its children; repeat it for several", 'p', true },
		{ "cgroup", "PATH", "Record everything in this cgroup and below", 0 },
		RECORDER_OPTIONS,
	},
	.takes_command = true,
	.skips_debuginfod = true,
	.run = run_record,
};
