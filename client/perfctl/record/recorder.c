#include "perfctl/record/recorder.h"

#include <sys/stat.h>

#include "duration.h"
#include "perfctl/output/output_file.h"
#include "perfctl/output/show.h"
#include "perfctl/tool.h"
#include "protocol.h"

#define DURATION_MAX_MS (30 * MS_PER_DAY)
#define POLL_NS (250 * NS_PER_MS)

/* How often progress is shown where a line cannot be overwritten. */
#define LOG_INTERVAL_NS (10 * NS_PER_S)

/* How long an interrupted command has to exit, before the profile is written without waiting. */
#define GRACE_NS NS_PER_S

#define SHARE_OF_RATE_LIMIT 0.9
#define LISTED_PIDS_MAX 8

void recorder_deinit(struct recorder *recorder)
{
	json_object_put(TAKE(recorder->state));
}

bool recorder_has_one_target(const struct recorder *recorder)
{
	char *const *values = recorder->selection->values;

	return !!recorder->arguments + !!values[SELECT_PID] + !!values[SELECT_CGROUP] == 1;
}

int recorder_prepare(struct recorder *recorder)
{
	const char *duration = invocation_option(recorder->invocation, "duration");
	struct leads *leads = &recorder->exporter->leads;
	CLEANUP(freep) char *program = recorder->arguments ? tool_find(*recorder->arguments) : NULL;
	int64_t ms = 0;

	if (duration && duration_parse(duration, MS_PER_S, DURATION_MAX_MS, &ms) < 0)
		return cli_usage(recorder->invocation,
				 "--duration is '%s', but must be from 1s to 30d; "
				 "the units are " DURATION_UNITS,
				 duration);
	recorder->duration_ns = ms * NS_PER_MS;

	if (program && !recorder->exporter->data.image.binary && !is_launcher(program))
		exporter_fetch_debug_file(recorder->exporter, program);
	if (program)
		image_open(&leads->program, program);
	leads_add_processes(leads, recorder->selection->values[SELECT_PID]);

	/* An argument may be the new root, as for chroot, or the program that a launcher runs. */
	for (char **word = recorder->arguments; word && *word; word++) {
		const char *path = strchr(*word, '=') ? strchr(*word, '=') + 1 : *word;

		if (access(path, F_OK) == 0)
			leads_add_path(leads, path);
	}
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

/* Optimizers do best with the longest windows, and a profile of stacks has no use for any. */
static const char *default_window(const struct format *format)
{
	return format->content == CONTENT_STACKS ? "16" : "1024";
}

/* Without a pid or a cgroup, perfd records the children that its caller has from then on. */
static int ask_for_recording(struct recorder *recorder, const char *frequency)
{
	const char *window = invocation_option(recorder->invocation, "instructions");
	const struct call start = {
		.method = "POST",
		.path = PERFD_PATH_RECORDINGS,
		.query = {
			{ "pid", recorder->selection->values[SELECT_PID] },
			{ "cgroup", recorder->selection->values[SELECT_CGROUP] },
			{ "frequency", frequency },
			{ "window_instructions", window ?: default_window(recorder->exporter->format) },
		},
	};
	int r = call_recording(recorder, &start);

	if (r == 0)
		snprintf(recorder->id, sizeof(recorder->id), "%ju",
			 (uintmax_t)field_u64(recorder->state, "id"));
	return r;
}

static void delete_recording(struct recorder *recorder)
{
	const struct call delete = {
		.method = "DELETE",
		.path = PERFD_PATH_RECORDING,
		.id = recorder->id,
	};

	client_call(recorder->invocation->client, &delete, NULL);
}

static int start_recording(struct recorder *recorder)
{
	struct invocation *invocation = recorder->invocation;
	const char *frequency = invocation_option(invocation, "frequency");
	const char *uid = recorder->selection->values[SELECT_UID];
	const struct call check = {
		.path = PERFD_PATH_PROFILES,
		.query = { { "uid", uid }, { "limit", "0" }, { "window", "1s" } },
	};
	double hz;

	/* A --uid that perfd will refuse must fail now, and not after the recording. */
	if ((uid && client_call(invocation->client, &check, NULL) < 0) ||
	    ask_for_recording(recorder, frequency) < 0)
		return invocation_call_failed(invocation);

	/*
	 * Restart a little below perfd's limit on cost, or it would pause the recording again and
	 * again.
	 */
	if (field_bool(recorder->state, "throttled")) {
		hz = field_number(recorder->state, "frequency_hz") * SHARE_OF_RATE_LIMIT;
		delete_recording(recorder);
		if (ask_for_recording(recorder, WORD("%u", (unsigned int)hz | 1)) < 0)
			return invocation_call_failed(invocation);
	}

	hz = field_number(recorder->state, "frequency_hz");
	cli_note("recording at %s Hz%s", show_number(hz).text,
		 frequency && hz < strtod(frequency, NULL) ? ", the most that perfd allows" : "");
	return 0;
}

static int start_command(struct recorder *recorder)
{
	struct invocation *invocation = recorder->invocation;
	int r;

	/* libcurl's sockets are not close-on-exec, so the command would inherit them. */
	client_free(TAKE(invocation->client));
	r = client_new(invocation->socket, &invocation->client)
		    ?: command_start(&recorder->command, recorder->arguments);
	if (r == 0)
		return 0;
	cli_fail("cannot run %s: %s", recorder->arguments[0], strerror(-r));
	return r == -ENOENT ? 127 : 126;
}

/* The cursor goes back to the line's start, so that the command's own output replaces it. */
static void show_progress(struct recorder *recorder)
{
	double elapsed_ns = field_number(recorder->state, "elapsed_ms") * NS_PER_MS;
	const char *text = WORD(
		"%s in %s%s%s", show_samples(field_number(recorder->state, "samples")).text,
		show_duration(elapsed_ns).text, recorder->duration_ns ? " of " : "",
		recorder->duration_ns ? show_duration((double)recorder->duration_ns).text : "");

	if (tcgetpgrp(STDERR_FILENO) == getpgrp()) {
		fprintf(stderr, "perfctl: %s\033[K\r", text);
		recorder->line_is_open = true;
	} else if (elapsed_ns >= (double)(recorder->next_log_ns + LOG_INTERVAL_NS)) {
		cli_note("%s", text);
		recorder->next_log_ns += LOG_INTERVAL_NS;
	}
}

/* Adds the command's processes to the leads. Returns whether any of them still runs. */
static bool watch_family(struct recorder *recorder)
{
	struct pids family;

	if (!recorder->arguments)
		return true;
	command_list_family(&recorder->command, &family);
	for (size_t i = 0; i < family.n; i++)
		leads_add_process(&recorder->exporter->leads, family.items[i]);
	return family.n > 0;
}

static int follow(struct recorder *recorder)
{
	const struct call poll = { .path = PERFD_PATH_RECORDING, .id = recorder->id };
	struct command *command = &recorder->command;
	uint64_t now = now_ns(CLOCK_MONOTONIC), next_poll_ns = now + POLL_NS;
	uint64_t end_ns = recorder->duration_ns ? now + recorder->duration_ns : UINT64_MAX;
	int r = 0;

	while (r == 0 && now < end_ns && !field_bool(recorder->state, "target_exited")) {
		command_wait(command, MIN(next_poll_ns, end_ns) - now);
		if (command->was_interrupted && command->pid)
			command_wait(command, GRACE_NS);
		if (command->was_interrupted ||
		    (command->has_exited && !(recorder->duration_ns && watch_family(recorder))))
			break;

		now = now_ns(CLOCK_MONOTONIC);
		if (now >= next_poll_ns) {
			next_poll_ns = now + POLL_NS;
			watch_family(recorder);
			r = call_recording(recorder, &poll);
			show_progress(recorder);
		}
	}
	if (recorder->line_is_open)
		fputs("\033[K", stderr);
	return r < 0 ? invocation_call_failed(recorder->invocation) : 0;
}

static void read_comm(pid_t pid, char *comm, size_t size)
{
	CLEANUP(fclosep) FILE *file = fopen(WORD("/proc/%d/comm", pid), "re");

	if (file && fgets(comm, (int)size, file))
		comm[strcspn(comm, "\n")] = '\0';
}

static void report_leftovers(const struct recorder *recorder)
{
	struct pids family;

	command_list_family(&recorder->command, &family);
	for (size_t i = 0; i < MIN(family.n, LISTED_PIDS_MAX); i++) {
		char comm[32] = "?";

		read_comm(family.items[i], comm, sizeof(comm));
		cli_note("the command left process %d (%s) running", family.items[i], comm);
	}
	if (family.n > 0)
		cli_note(
			"to record that, give --pid %d in place of the command; or add --duration, "
			"which goes on after the command has exited",
			family.items[0]);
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
		cli_note("%s lost, as perfd could not keep up",
			 show_counted(field_number(recorder->state, "lost_samples"), "sample was",
				      "samples were")
				 .text);
	if (field_bool(recorder->state, "throttled"))
		cli_note("the rate was throttled on the way, by the kernel or by perfd's limit on "
			 "its cost; a lower -F may avoid that");
	if (recorder->command.has_exited && !recorder->duration_ns)
		report_leftovers(recorder);
	return 0;
}

/* A terminal or /dev/null can take the command's output as well. */
static bool is_standard_output(const char *path)
{
	struct stat status;

	return (streq(path, "-") || is_same_file(path, "/dev/stdout")) &&
	       fstat(STDOUT_FILENO, &status) == 0 && !S_ISCHR(status.st_mode);
}

int recorder_run(struct recorder *recorder)
{
	int status = start_recording(recorder);

	if (status != 0)
		return status;
	command_init(&recorder->command);
	recorder->command.prints_to_stderr =
		is_standard_output(invocation_option(recorder->invocation, "output") ?: "");
	if (recorder->arguments)
		status = start_command(recorder);
	return status ?: follow(recorder) ?: stop_recording(recorder);
}

struct call recorder_selection(const struct recorder *recorder)
{
	struct call call = {};

	call_add(&call, "recording", recorder->id);
	call_add(&call, "uid", recorder->selection->values[SELECT_UID]);
	return call;
}

int recorder_finish(struct recorder *recorder)
{
	if (recorder->id[0])
		delete_recording(recorder);
	while (recorder->command.pid)
		command_wait(&recorder->command, LOG_INTERVAL_NS);
	return recorder->command.exit_status;
}
