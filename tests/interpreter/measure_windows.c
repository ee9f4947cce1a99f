/*
 * measure_windows HZ COMMAND...
 *
 * Samples a command and its children with the loaded BPF program, and prints as JSON why the
 * windows ended and how long they took. The command's own output is discarded.
 */
#include <err.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "loaded.h"
#include "source/live/software.h"
#include "window/window_end.h"

struct totals {
	uint64_t windows, instructions, busy_ns;
	uint64_t ends[N_WINDOW_ENDS];
};

static void count_window(const struct sample_record *record, void *context)
{
	struct totals *totals = context;

	totals->windows++;
	totals->instructions += record->n_instructions;
	totals->busy_ns += record->busy_ns;
	totals->ends[record->window_end]++;
}

static pid_t start_stopped(char **command)
{
	pid_t child = fork();

	if (child == 0) {
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		raise(SIGSTOP);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	if (child < 0 || waitpid(child, NULL, WUNTRACED) < 0)
		err(EXIT_FAILURE, "fork");
	return child;
}

static void print_totals(const struct totals *totals, unsigned int verified, uint64_t load_ns)
{
	printf("{\"verified\": %u, \"load_ms\": %lu, \"windows\": %lu, \"instructions\": %lu, "
	       "\"busy_ns\": %lu, \"ends\": {",
	       verified, load_ns / NS_PER_MS, totals->windows, totals->instructions,
	       totals->busy_ns);
	for (int end = 0; end < N_WINDOW_ENDS; end++)
		if (!end || totals->ends[end])
			printf("%s\"%s\": %lu", end ? ", " : "", window_end_name(end),
			       totals->ends[end]);
	printf("}}\n");
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.disabled = 1,
		.enable_on_exec = 1,
		.inherit = 1,
	};
	uint64_t hz, load_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct totals totals = { 0 };
	struct loaded *loaded;
	int status, event;
	pid_t child;

	if (argc < 3 || parse_number(argv[1], 1, 100000, &hz) < 0)
		errx(2, "usage: measure_windows HZ COMMAND...");
	loaded = loaded_new(WINDOW_INSTRUCTIONS_DEFAULT, count_window, &totals);
	load_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID) - load_ns;

	child = start_stopped(argv + 2);
	attr.sample_period = NS_PER_S / hz;
	event = loaded_attach(loaded, &attr, child);
	kill(child, event < 0 ? SIGKILL : SIGCONT);
	if (event < 0)
		errx(EXIT_FAILURE, "cannot sample: %s", strerror(-event));
	while (waitpid(child, &status, WNOHANG) == 0) {
		usleep(20000);
		loaded_drain(loaded);
	}
	loaded_drain(loaded);

	print_totals(&totals, loaded_verified_instructions(loaded), load_ns);
	loaded_free(loaded);
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
