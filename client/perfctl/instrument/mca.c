#include "perfctl/instrument/mca.h"

#include <elf.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "perfctl/tool.h"

/* The first with JSON. The newest that is installed is used, as it knows the most CPUs. */
#define OLDEST_LLVM 13

/* A tool's standard input, output and error, as memory files. */
struct streams {
	int fds[3];
};

static void streams_deinit(struct streams *streams)
{
	for (size_t i = 0; i < ARRAY_SIZE(streams->fds); i++)
		closep(&streams->fds[i]);
}

static int spawn_newest(char **argv, const struct streams *streams, pid_t *ret)
{
	CLEANUP(freep) char *name = tool_newest_llvm(argv[0], OLDEST_LLVM);
	posix_spawn_file_actions_t actions;
	int error = name ? posix_spawn_file_actions_init(&actions) : ENOMEM;

	if (error)
		return -error;
	for (int i = 0; !error && i < (int)ARRAY_SIZE(streams->fds); i++)
		error = posix_spawn_file_actions_adddup2(&actions, streams->fds[i], i);
	error = error ?: posix_spawnp(ret, name, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return -error;
}

/* Replaces the contents of *@fd with what the tool makes of them. Returns an exit status. */
static int filter(char **argv, int *fd)
{
	CLEANUP(streams_deinit)
	struct streams streams = { {
		TAKE_FD(*fd),
		memfd_create("output", MFD_CLOEXEC),
		memfd_create("errors", MFD_CLOEXEC),
	} };
	char complaint[256] = "";
	int status, r;
	pid_t pid = -1;

	lseek(streams.fds[0], 0, SEEK_SET);
	r = spawn_newest(argv, &streams, &pid);
	if (r < 0)
		return cli_fail("--mca cannot run %s (Debian's package is llvm): %s", argv[0],
				strerror(-r));
	if (waitpid(pid, &status, 0) < 0 || status != 0) {
		if (pread(streams.fds[2], complaint, sizeof(complaint) - 1, 0) > 0)
			complaint[strcspn(complaint, "\n")] = '\0';
		return cli_fail("%s failed: %s", argv[0], complaint);
	}
	*fd = TAKE_FD(streams.fds[1]);
	return lseek(*fd, 0, SEEK_SET) < 0 ? cli_fail("%s: %m", argv[0]) : 0;
}

static int read_summary(int fd, json_object *result)
{
	CLEANUP(json_object_putp) json_object *report = json_object_from_fd(fd);
	json_object *summary = field_get(field_item(report, "CodeRegions", 0), "SummaryView");
	double cycles = field_number(summary, "TotalCycles");

	if (!summary)
		return cli_fail("llvm-mca gave no summary; version 13 or later is needed");
	document_add_text(result, "cpu", field_string(report, "TargetInfo.CPUName"));
	document_add_number(result, "cycles", cycles / field_number(summary, "Iterations"));
	document_add_number(result, "throughput_cycles", field_number(summary, "BlockRThroughput"));
	document_add_number(result, "ipc", field_number(summary, "Instructions") / cycles);
	return 0;
}

static bool runs_here(unsigned int machine)
{
	struct utsname host;

	return uname(&host) == 0 &&
	       streq(host.machine, machine == EM_AARCH64 ? "aarch64" : "x86_64");
}

int mca_predict(unsigned int machine, const char *cpu, const uint8_t *code, size_t size,
		json_object *result)
{
	char *triple = machine == EM_AARCH64 ? "aarch64" : machine == EM_386 ? "i686" : "x86_64";
	char *model = (char *)cpu ?: (runs_here(machine) ? "native" : "generic");
	char *decode[] = { "llvm-mc", "--disassemble", "--triple", triple, "--mcpu", model, NULL };
	char *simulate[] = { "llvm-mca", "--json", "--mtriple", triple, "--mcpu", model, NULL };
	CLEANUP(closep) int fd = memfd_create("code", MFD_CLOEXEC);

	for (size_t i = 0; i < size; i++)
		if (dprintf(fd, "0x%02x\n", code[i]) < 0)
			return cli_fail("cannot pass the code to llvm-mc: %m");
	return filter(decode, &fd) ?: filter(simulate, &fd) ?: read_summary(fd, result);
}
