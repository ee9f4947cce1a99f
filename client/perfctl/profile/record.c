#include "perfctl/profile/command.h"
#include "perfctl/profile/exporter.h"
#include "perfctl/output/show.h"
#include "perfctl/tool.h"
#include "perfctl/verbs.h"
#include "protocol.h"

#define DURATION_MAX_S (30 * 24 * 3600)
#define POLL_NS (250 * NS_PER_MS)

/* How often progress is shown where a line cannot be overwritten. */
#define LOG_INTERVAL_NS (10 * NS_PER_S)

/* How long an interrupted command has to exit, before the profile is written without waiting. */
#define GRACE_NS NS_PER_S

/* A program with less than this share of the busiest one's samples only started that one. */
#define WRAPPER_SHARE 0.1

struct recorder {
	struct invocation *invocation;
	struct exporter exporter;
	struct command command;
	struct image own_program; /* Of the command or the process, if it could be opened. */
	uint64_t duration_ns;	  /* Or 0. */
	char id[24];
	json_object *state; /* What perfd last said of the recording. */
	uint64_t next_log_ns;
	bool line_is_open;
};

static void recorder_deinit(struct recorder *recorder)
{
	exporter_deinit(&recorder->exporter);
	image_deinit(&recorder->own_program);
	json_object_put(recorder->state);
}

static int read_target(struct recorder *recorder)
{
	struct invocation *invocation = recorder->invocation;
	const char *pid = invocation_option(invocation, "pid");
	const char *duration = invocation_option(invocation, "duration");
	bool has_cgroup = invocation_option(invocation, "cgroup");
	CLEANUP(freep) char *program = NULL;
	uint64_t seconds = 0;

	if ((invocation->n_arguments > 0) + (pid != NULL) + has_cgroup != 1)
		return cli_usage(invocation, "give one of a command, --pid and --cgroup");
	if (duration && parse_duration(duration, DURATION_MAX_S, &seconds) < 0)
		return cli_usage(invocation, "--duration is '%s', but must be like 30s, 5m or 1h",
				 duration);
	recorder->duration_ns = seconds * NS_PER_S;
	if (pid && invocation_check_pid(invocation, pid) != 0)
		return EXIT_USAGE;

	if (!has_cgroup)
		program =
			pid ? show_text("/proc/%s/exe", pid) : tool_find(invocation->arguments[0]);
	if (program)
		image_open(&recorder->own_program, program);
	return 0;
}

static int call_recording(struct recorder *recorder, const struct call *call)
{
	json_object *state;
	int r = client_call(recorder->invocation->client, call, &state);

	if (r == 0)
		json_object_put(EXCHANGE(recorder->state, state));
	return r;
}

/* Without a pid or a cgroup, perfd records the children that its caller has from then on. */
static int start_recording(struct recorder *recorder)
{
	struct invocation *invocation = recorder->invocation;
	const char *frequency = invocation_option(invocation, "frequency");
	const struct call check = {
		.path = PERFD_PATH_PROFILES,
		.query = { { "uid", recorder->exporter.catalog.uid }, { "limit", "0" } },
	};
	const struct call start = {
		.method = "POST",
		.path = PERFD_PATH_RECORDINGS,
		.query = {
			{ "pid", invocation_option(invocation, "pid") },
			{ "cgroup", invocation_option(invocation, "cgroup") },
			{ "frequency", frequency },
			{ "window_instructions", invocation_option(invocation, "instructions") },
		},
	};

	/* Learn now, not after an hour, that those users' samples are not ours to have. */
	if ((check.query[0].value && client_call(invocation->client, &check, NULL) < 0) ||
	    call_recording(recorder, &start) < 0)
		return invocation_call_failed(invocation);

	snprintf(recorder->id, sizeof(recorder->id), "%ju",
		 (uintmax_t)field_u64(recorder->state, "id"));
	recorder->exporter.catalog.recording = recorder->id;
	cli_note("recording at %s Hz%s",
		 show_number(field_number(recorder->state, "frequency_hz")).text,
		 frequency && field_number(recorder->state, "frequency_hz") <
					 strtod(frequency, NULL)
			 ? ", the most that perfd allows"
			 : "");
	return 0;
}

static int start_command(struct recorder *recorder)
{
	struct invocation *invocation = recorder->invocation;
	int r;

	/* libcurl's sockets stay open across exec. */
	client_free(TAKE(invocation->client));
	r = client_new(invocation->socket, &invocation->client)
		    ?: command_start(&recorder->command, invocation->arguments);
	if (r == 0)
		return 0;
	cli_fail("cannot run %s: %s", invocation->arguments[0], strerror(-r));
	return r == -ENOENT ? 127 : 126;
}

/* The cursor goes back to the line's start, so that the command's own output replaces it. */
static void show_progress(struct recorder *recorder)
{
	double elapsed_ns = field_number(recorder->state, "elapsed_ms") * NS_PER_MS;
	struct shown samples = show_count(field_number(recorder->state, "samples"));

	if (tcgetpgrp(STDERR_FILENO) == getpgrp()) {
		fprintf(stderr, "perfctl: %s samples in %s\033[K\r", samples.text,
			show_duration(elapsed_ns).text);
		recorder->line_is_open = true;
	} else if (elapsed_ns >= (double)(recorder->next_log_ns + LOG_INTERVAL_NS)) {
		cli_note("%s samples in %s", samples.text, show_duration(elapsed_ns).text);
		recorder->next_log_ns += LOG_INTERVAL_NS;
	}
}

static int follow(struct recorder *recorder)
{
	const struct call poll = { .path = PERFD_PATH_RECORDING, .id = recorder->id };
	struct command *command = &recorder->command;
	uint64_t now = now_ns(CLOCK_MONOTONIC);
	uint64_t end_ns = recorder->duration_ns ? now + recorder->duration_ns : UINT64_MAX;
	int r = 0;

	while (r == 0 && now < end_ns && !field_bool(recorder->state, "target_exited")) {
		command_wait(command, MIN(POLL_NS, end_ns - now));
		if (command->was_interrupted && command->pid)
			command_wait(command, GRACE_NS);
		if (command->was_interrupted || command->has_exited)
			break;
		r = call_recording(recorder, &poll);
		show_progress(recorder);
		now = now_ns(CLOCK_MONOTONIC);
	}
	if (recorder->line_is_open)
		fputs("\033[K", stderr);
	return r < 0 ? invocation_call_failed(recorder->invocation) : 0;
}

static int stop_recording(struct recorder *recorder)
{
	const struct call stop = {
		.method = "POST",
		.path = PERFD_PATH_RECORDING_STOP,
		.id = recorder->id,
	};

	if (call_recording(recorder, &stop) < 0)
		return invocation_call_failed(recorder->invocation);
	if (field_number(recorder->state, "lost_samples") > 0)
		cli_note("%s samples were lost, as perfd could not keep up",
			 show_count(field_number(recorder->state, "lost_samples")).text);
	return catalog_load(&recorder->exporter.catalog);
}

/* The program that was started, unless it is a shell or the like that ran a busier one. */
static int choose_binary(struct recorder *recorder)
{
	struct exporter *exporter = &recorder->exporter;
	const struct image *own = &recorder->own_program;
	CLEANUP(freep) char *perfctl = realpath("/proc/self/exe", NULL);
	json_object *entry, *busiest = NULL;
	double n_own = 0;

	for (size_t i = 0; (entry = catalog_entry(&exporter->catalog, i)); i++) {
		/* The command is a copy of perfctl until it has been executed. */
		if (!busiest && field_bool(entry, "program") &&
		    !streq(entry_path(entry), perfctl ?: ""))
			busiest = entry;
		if (own->binary && catalog_entry_is_of(&exporter->catalog, entry, own))
			n_own += field_number(entry, "samples");
	}

	if (own->binary && !(n_own < WRAPPER_SHARE * field_number(busiest, "samples"))) {
		exporter->data.image = EXCHANGE(recorder->own_program, (struct image){});
		return 0;
	}
	return busiest ? exporter_open_binary(exporter, entry_path(busiest))
		       : exporter_fail_empty(exporter);
}

static int write_profile(struct recorder *recorder)
{
	struct exporter *exporter = &recorder->exporter;
	int status = follow(recorder) ?: stop_recording(recorder);

	if (status == 0 && !exporter->data.image.binary && !exporter->format->takes_all_binaries)
		status = choose_binary(recorder);
	return status ?: exporter_write(exporter);
}

static int run_record(struct invocation *invocation)
{
	CLEANUP(recorder_deinit) struct recorder recorder = { .invocation = invocation };
	const struct call delete = {
		.method = "DELETE",
		.path = PERFD_PATH_RECORDING,
		.id = recorder.id,
	};
	struct exporter *exporter = &recorder.exporter;
	int status = exporter_init(exporter, invocation) ?: exporter_prepare(exporter);

	status = status ?: read_target(&recorder);
	status = status ?: exporter_check_spared(exporter, &recorder.own_program);
	status = status ?: start_recording(&recorder);
	if (status != 0)
		return status;

	command_init(&recorder.command);
	if (invocation->n_arguments > 0)
		status = start_command(&recorder);
	status = status ?: write_profile(&recorder);

	/* The command may go on for long, and perfd need not hold the recording until then. */
	if (recorder.command.pid)
		client_call(invocation->client, &delete, NULL);
	while (recorder.command.pid)
		command_wait(&recorder.command, LOG_INTERVAL_NS);
	return recorder.command.exit_status ?: status;
}

const struct verb verb_record = {
	.name = "record",
	.synopsis = "--format FORMAT -o FILE [OPTIONS] [-- COMMAND...]",
	.summary = "Sample a command, process or cgroup closely, and write a profile",
	.description = "It records until the command exits, the duration is over or you press Ctrl-C,\n"
		       "and passes on the command's exit status. Children are recorded too. Without\n"
		       "--binary the profile is for the program that was run, or for the busiest one if\n"
		       "that was only a wrapper; pprof then gets all binaries and JIT code.\n",
	.examples = "  perfctl record --format bolt -o sort.bolt.txt -- ./sort input.txt\n"
		    "  perfctl record --format llvm -o server.txt --pid 4242 --duration 30s\n"
		    "  sudo perfctl record --format pprof -o web.pb.gz --all-users \\\n"
		    "      --cgroup /system.slice/nginx.service --duration 1m\n",
	.options = {
		EXPORTER_OPTIONS,
		{ "frequency", "HZ", "Samples a second of CPU time (default 4999)", 'F' },
		{ "instructions", "N", "How many a software sample follows, up to 1024", 0 },
		{ "pid", "PID", "Record this process, and the children that it makes", 'p' },
		{ "cgroup", "PATH", "Record everything in this cgroup and below", 0 },
		{ "duration", "TIME", "Stop after this long, such as 30s or 5m", 'd' },
	},
	.takes_command = true,
	.run = run_record,
};
