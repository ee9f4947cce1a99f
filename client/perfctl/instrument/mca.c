#include "perfctl/instrument/mca.h"

#include <elf.h>
#include <sys/utsname.h>

#include "perfctl/scratch.h"
#include "perfctl/tool.h"
#include "perfctl/word.h"

/* Runs the newest installed @tool, as that knows the most CPUs. Returns an exit status. */
static int convert(const char *tool, const char *mode, const char *triple, const char *cpu,
		   const struct scratch *input, const struct scratch *output)
{
	CLEANUP(freep) char *name = tool_newest_llvm(tool);
	CLEANUP(freep) char *path = name ? tool_find(name) : NULL;
	const char *arguments[] = { name, mode,		triple,	     "--mcpu", cpu,
				    "-o", output->path, input->path, NULL };
	struct problem problem = {};
	int r;

	if (!path)
		return cli_fail(
			"--mca cannot run %s, which is not on the PATH (Debian's package is llvm)",
			tool);
	r = tool_run(arguments, &problem);
	return r < 0 ? cli_fail("%s", problem_text(&problem, r)) : 0;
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

static const char *triple_of(unsigned int machine)
{
	if (machine == EM_AARCH64)
		return "aarch64";
	return machine == EM_386 ? "i686" : "x86_64";
}

int mca_predict(unsigned int machine, const char *cpu, const uint8_t *code, size_t size,
		json_object *result)
{
	CLEANUP(scratch_deinit) struct scratch bytes = {}, assembly = {}, report = {};
	const char *triple = triple_of(machine);
	int r = scratch_init(&bytes) ?: scratch_init(&assembly) ?: scratch_init(&report);

	if (r < 0)
		return cli_fail("cannot pass the code to llvm-mc: %s", strerror(-r));
	if (!cpu)
		cpu = runs_here(machine) ? "native" : "generic";
	for (size_t i = 0; i < size; i++)
		fprintf(bytes.file, "0x%02x\n", code[i]);
	if (convert("llvm-mc", "--disassemble", WORD("--triple=%s", triple), cpu, &bytes,
		    &assembly) != 0 ||
	    convert("llvm-mca", "--json", WORD("--mtriple=%s", triple), cpu, &assembly, &report) !=
		    0)
		return EXIT_FAILURE;
	return read_summary(fileno(report.file), result);
}
