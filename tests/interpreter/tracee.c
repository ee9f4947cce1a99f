#include "tracee.h"

#include <cpuid.h>
#include <dirent.h>
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "random.h"

#define XMM_OFFSET 160
#define XSAVE_HEADER_OFFSET 512

enum component {
	SSE = 1,
	YMM_HIGH = 2,
	OPMASK = 5,
	ZMM_HIGH = 6,
	ZMM_16_TO_31 = 7
};

static void must(long result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
}

void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
}

size_t tracee_read(const struct tracee *tracee, void *buffer, uint64_t address, size_t size)
{
	struct iovec local = { buffer, size }, remote = { (void *)address, size };
	ssize_t n = process_vm_readv(tracee->tid, &local, 1, &remote, 1, 0);

	return MAX(n, 0);
}

void tracee_write(const struct tracee *tracee, uint64_t address, const void *buffer, size_t size)
{
	struct iovec local = { (void *)buffer, size }, remote = { (void *)address, size };

	must(process_vm_writev(tracee->tid, &local, 1, &remote, 1, 0), "process_vm_writev");
}

static uint64_t check_page(struct host *host, uint64_t address)
{
	struct tracee *tracee = (struct tracee *)host;

	for (size_t i = 0; i < tracee->n_mappings; i++) {
		const struct mapping *mapping = &tracee->mappings[i];

		if (address < mapping->start || address >= mapping->end || !mapping->rights)
			continue;
		tracee->read_vvar |= mapping->is_vvar;
		return (address & -PAGE_BYTES) | mapping->rights;
	}
	return END_ABSENT_PAGE;
}

static bool read_whole_line(struct host *host, void *line, uint64_t address)
{
	return tracee_read((struct tracee *)host, line, address, LINE_SIZE) == LINE_SIZE;
}

static FILE *open_proc(pid_t tid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	return fopen(path, "re");
}

static void read_mappings(struct tracee *tracee)
{
	CLEANUP(fclosep) FILE *file = open_proc(tracee->tid, "maps");
	char line[PATH_MAX + 128], *rest;

	tracee->n_mappings = 0;
	while (file && fgets(line, sizeof(line), file)) {
		struct mapping mapping = { .start = strtoull(line, &rest, 16) };

		mapping.end = strtoull(rest + 1, &rest, 16);
		mapping.is_vvar = strstr(rest, "[vvar");
		if (rest[1] == 'r')
			mapping.rights = PAGE_READABLE | (rest[2] == 'w') * PAGE_WRITABLE |
					 (rest[3] == 'x') * PAGE_EXECUTABLE;
		must(RESERVE(tracee->mappings, tracee->mappings_capacity, tracee->n_mappings + 1),
		     "mappings");
		tracee->mappings[tracee->n_mappings++] = mapping;
	}
}

bool tracee_stop(struct tracee *tracee, pid_t tid)
{
	siginfo_t info = { 0 };
	int status;

	if (ptrace(PTRACE_SEIZE, tid, 0, 0) < 0)
		return false;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);

	/* The exit of the first thread is left for is_running() to collect. */
	must(waitid(P_PID, tid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL), "waitid");
	if (info.si_code != CLD_TRAPPED && tid == tracee->pid)
		return false;
	must(waitpid(tid, &status, __WALL), "waitpid");
	if (!WIFSTOPPED(status) || ptrace(PTRACE_GETREGS, tid, 0, &tracee->regs) < 0)
		return false;

	tracee->host = (struct host){ check_page, read_whole_line };
	tracee->tid = tid;
	tracee->signal = status >> 16 ? 0 : WSTOPSIG(status);
	tracee->read_vvar = false;
	read_mappings(tracee);
	return true;
}

void tracee_resume(struct tracee *tracee)
{
	if (ptrace(PTRACE_DETACH, tracee->tid, 0, tracee->signal) < 0)
		waitpid(tracee->tid, NULL, __WALL);
}

static bool is_running(const struct tracee *tracee)
{
	int status = 0;

	if (!tracee->pid)
		return false;
	if (waitpid(tracee->pid, &status, WNOHANG) == 0)
		return true;
	if (status)
		errx(EXIT_FAILURE, "the command failed, with wait status %#x", status);
	return false;
}

static pid_t start(char **command)
{
	pid_t child = fork();

	must(child, "fork");
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	return child;
}

static bool is_runnable(pid_t tid)
{
	CLEANUP(fclosep) FILE *file = open_proc(tid, "stat");
	char line[512];

	return file && fgets(line, sizeof(line), file) && strstr(line, ") R ");
}

static pid_t pick_runnable_thread(pid_t pid, uint64_t *random)
{
	CLEANUP(closedirp) DIR *tasks = NULL;
	uint64_t n_runnable = 0, tid;
	pid_t picked = pid;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	tasks = opendir(path);
	for (struct dirent *entry; tasks && (entry = readdir(tasks));)
		if (parse_number(entry->d_name, 1, INT32_MAX, &tid) == 0 && is_runnable(tid) &&
		    one_in(random, ++n_runnable))
			picked = tid;
	return picked;
}

void tracee_stop_at_random(struct tracee *tracee, char **command, uint64_t *random, uint64_t max_us,
			   bool any_thread)
{
	for (;;) {
		if (!is_running(tracee))
			tracee->pid = start(command);
		usleep(1 + random_below(random, max_us));
		if (!tracee_stop(tracee, any_thread ? pick_runnable_thread(tracee->pid, random)
						    : tracee->pid))
			continue;
		/* In a system call, the registers are not yet those that it will go on with. */
		if (!tracee->signal && (long long)tracee->regs.orig_rax < 0)
			return;
		tracee_resume(tracee);
	}
}

void tracee_deinit(struct tracee *tracee)
{
	if (tracee->pid && kill(tracee->pid, SIGKILL) == 0)
		waitpid(tracee->pid, NULL, 0);
	free(tracee->mappings);
}

bool is_fault(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

/* Returns the signal that has stopped it again, or 0 for a trap. */
static int go_on(struct tracee *tracee, enum __ptrace_request how)
{
	int status;

	/* An interrupt that was still pending stops it once without a step. */
	do {
		must(ptrace(how, tracee->tid, 0, 0), "ptrace");
		must(waitpid(tracee->tid, &status, __WALL), "waitpid");
	} while (status >> 16);
	must(ptrace(PTRACE_GETREGS, tracee->tid, 0, &tracee->regs), "PTRACE_GETREGS");
	return WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
}

int tracee_step(struct tracee *tracee)
{
	int signal = go_on(tracee, PTRACE_SINGLESTEP);

	tracee->signal = signal ?: tracee->signal;
	return signal;
}

int tracee_run_to_trap(struct tracee *tracee)
{
	int signal;

	while ((signal = go_on(tracee, PTRACE_CONT)) && !is_fault(signal))
		tracee->signal = signal;
	return signal;
}

uint64_t tracee_system_call(struct tracee *tracee, const uint64_t call[5])
{
	const long syscall_and_trap = 0xcc050f;
	struct user_regs_struct saved = tracee->regs, *regs = &tracee->regs;
	long code = ptrace(PTRACE_PEEKTEXT, tracee->tid, saved.rip & -8, 0);
	uint64_t result;

	must(ptrace(PTRACE_POKETEXT, tracee->tid, saved.rip & -8, syscall_and_trap), "ptrace");
	regs->rip &= -8;
	regs->rax = call[0];
	regs->rdi = call[1];
	regs->rsi = call[2];
	regs->rdx = call[3];
	regs->r10 = call[4];
	regs->r8 = -1;
	regs->r9 = 0;
	tracee_set_registers(tracee);
	tracee_run_to_trap(tracee);
	result = regs->rax;

	must(ptrace(PTRACE_POKETEXT, tracee->tid, saved.rip & -8, code), "ptrace");
	*regs = saved;
	tracee_set_registers(tracee);
	return result;
}

void tracee_set_registers(const struct tracee *tracee)
{
	must(ptrace(PTRACE_SETREGS, tracee->tid, 0, &tracee->regs), "PTRACE_SETREGS");
}

void tracee_get_vectors(const struct tracee *tracee, struct vector_state *ret)
{
	struct iovec area = { ret->bytes, sizeof(ret->bytes) };

	must(ptrace(PTRACE_GETREGSET, tracee->tid, NT_X86_XSTATE, &area), "PTRACE_GETREGSET");
	ret->size = area.iov_len;
}

/* NULL if the CPU lacks it. CPUID is slow in a guest, so its answers are kept. */
static uint8_t *component_at(struct vector_state *state, enum component component)
{
	static unsigned int offsets[8] = { [SSE] = XMM_OFFSET };
	unsigned int size, flags, unused;

	if (!(component == YMM_HIGH ? __builtin_cpu_supports("avx")
				    : component == SSE || __builtin_cpu_supports("avx512f")))
		return NULL;
	if (!offsets[component])
		__cpuid_count(0xd, component, size, offsets[component], flags, unused);
	return state->bytes + offsets[component];
}

void tracee_set_vectors(const struct tracee *tracee, struct vector_state *state)
{
	static const enum component components[] = { SSE, YMM_HIGH, OPMASK, ZMM_HIGH,
						     ZMM_16_TO_31 };
	struct iovec area = { state->bytes, state->size };

	for (size_t i = 0; i < ARRAY_SIZE(components); i++)
		if (component_at(state, components[i]))
			state->bytes[XSAVE_HEADER_OFFSET] |= 1 << components[i];
	must(ptrace(PTRACE_SETREGSET, tracee->tid, NT_X86_XSTATE, &area), "PTRACE_SETREGSET");
}

static uint8_t *within(uint8_t *component, size_t offset)
{
	return component ? component + offset : NULL;
}

uint8_t *vector_word(struct vector_state *state, unsigned int number, unsigned int offset)
{
	if (number >= 16)
		return within(component_at(state, ZMM_16_TO_31), (number - 16) * 64 + offset);
	if (offset >= 32)
		return within(component_at(state, ZMM_HIGH), number * 32 + offset - 32);
	return within(component_at(state, offset >= 16 ? YMM_HIGH : SSE),
		      number * 16 + offset % 16);
}

uint8_t *mask_word(struct vector_state *state, unsigned int number)
{
	return within(component_at(state, OPMASK), number * 8);
}
