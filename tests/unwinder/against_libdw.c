/*
 * Stops a program at random, and unwinds the stopped thread with perfd's unwinder and with libdw's.
 *
 *   against_libdw SEED STACKS COMMAND...
 *
 * It prints JSON. A stack is `wrong` if a frame of perfd's differs from libdw's; `shorter` or
 * `longer` if only one of them goes on; and else the `same`.
 */
#include <elfutils/libdwfl.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "../interpreter/tracee.h"
#include "process/procfs.h"
#include "reader/target.h"
#include "symbols/elf/elf_rules.h"
#include "unwind/rule_table.h"
#include "unwind/unwind.h"

#define FILES_MAX 256
#define MAX_US 1500
#define STACK_BYTES (8 << 20)

struct mapped {
	uint64_t start, end, offset;
	const struct rule_table *rules;
};

struct subject {
	struct tracee tracee;
	Dwfl *dwfl;
	pid_t dwfl_pid;
	struct cap cap;
	struct {
		char *path;
		struct rule_table *rules;
	} files[FILES_MAX];
	struct mapped mappings[FILES_MAX];
	size_t n_mappings;
	struct call_stack ours, theirs;
	uint64_t n_same, n_shorter, n_longer, n_wrong, n_complete, n_frames;
};

static int open_code(const char *path)
{
	const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
	int fd;

	if (!streq(path, "[vdso]"))
		return open(path, O_RDONLY | O_CLOEXEC);
	fd = memfd_create("vdso", MFD_CLOEXEC);
	return write(fd, vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr)) < 0 ? -1 : fd;
}

static const struct rule_table *rules_of(struct subject *subject, const char *path)
{
	CLEANUP(closep) int input = -1, output = -1;
	CLEANUP(elf_file_deinit) struct elf_file file = {};
	size_t i = 0;

	for (; subject->files[i].path; i++)
		if (streq(subject->files[i].path, path) || i == FILES_MAX - 2)
			return subject->files[i].rules;
	subject->files[i].path = strdup(path);
	input = open_code(path);
	output = memfd_create("rules", MFD_CLOEXEC);
	if (input >= 0 &&
	    (elf_file_map(&file, input, 0) < 0 || elf_rules_write(&file, output) < 0 ||
	     rule_table_take(output, &subject->cap, 0, &subject->files[i].rules) < 0))
		errx(EXIT_FAILURE, "cannot make the rules of %s", path);
	return subject->files[i].rules;
}

static int add_mapping(char *line, void *context)
{
	struct subject *subject = context;
	struct mapping_event event;

	if (procfs_parse_mapping(line, &event) && subject->n_mappings < FILES_MAX)
		subject->mappings[subject->n_mappings++] =
			(struct mapped){ event.start, event.end, event.offset,
					 rules_of(subject, event.path) };
	return 0;
}

static bool find_rule(uint64_t address, struct rule *ret, void *context)
{
	const struct subject *subject = context;

	for (const struct mapped *m = subject->mappings;
	     m < subject->mappings + subject->n_mappings; m++)
		if (address >= m->start && address < m->end) {
			*ret = rule_table_find(m->rules, address - m->start + m->offset);
			return true;
		}
	return false;
}

static void unwind_ours(struct subject *subject)
{
	static uint8_t bytes[STACK_BYTES];
	const struct user_regs_struct *r = &subject->tracee.regs;
	struct stack_piece piece = { r->rsp - 128, .bytes = bytes };
	struct user_stack stack = {
		{ r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9,
		  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip },
		.pieces = &piece,
		.n_pieces = 1,
	};
	CLEANUP(closep) int maps = proc_open(subject->tracee.tid, "maps", O_RDONLY);

	subject->n_mappings = 0;
	procfs_for_each_line(maps, add_mapping, subject);
	for (size_t i = 0; i < subject->tracee.n_mappings; i++)
		if (r->rsp >= subject->tracee.mappings[i].start &&
		    r->rsp < subject->tracee.mappings[i].end)
			piece.size =
				tracee_read(&subject->tracee, bytes, piece.address,
					    MIN(subject->tracee.mappings[i].end - piece.address,
						sizeof(bytes)));
	unwind(&(struct sample){ .user_stack = &stack }, find_rule, subject, &subject->ours);
}

static int add_their_frame(Dwfl_Frame *frame, void *context)
{
	Dwarf_Addr address;
	bool is_exact;

	if (!dwfl_frame_pc(frame, &address, &is_exact))
		return DWARF_CB_ABORT;
	call_stack_add(context, address - !is_exact);
	return DWARF_CB_OK;
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			      const char *file, const char *link, GElf_Word checksum, char **ret)
{
	return -1;
}

static void unwind_theirs(struct subject *subject)
{
	static const Dwfl_Callbacks callbacks = { dwfl_linux_proc_find_elf, find_no_debug_file };
	pid_t pid = subject->tracee.pid;
	bool is_new = EXCHANGE(subject->dwfl_pid, pid) != pid || !subject->dwfl;

	if (is_new) {
		dwfl_end(subject->dwfl);
		subject->dwfl = dwfl_begin(&callbacks);
		if (!subject->dwfl)
			errx(EXIT_FAILURE, "libdw cannot start: %s", dwfl_errmsg(-1));
	}
	dwfl_report_begin(subject->dwfl);
	dwfl_linux_proc_report(subject->dwfl, pid);
	dwfl_report_end(subject->dwfl, NULL, NULL);
	if (is_new && dwfl_linux_proc_attach(subject->dwfl, pid, true) != 0)
		errx(EXIT_FAILURE, "libdw cannot attach: %s", dwfl_errmsg(-1));
	call_stack_clear(&subject->theirs, STACK_COMPLETE);
	dwfl_getthread_frames(subject->dwfl, subject->tracee.tid, add_their_frame,
			      &subject->theirs);
}

static void print_frame(struct subject *subject, const char *whose, const struct call_stack *stack,
			size_t i)
{
	Dwfl_Module *module =
		i < stack->n ? dwfl_addrmodule(subject->dwfl, stack->addresses[i]) : NULL;
	Dwarf_Addr start;

	if (module) {
		const char *name =
			dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL);

		fprintf(stderr, "  %s %zu: %s+%#" PRIx64 "\n", whose, i, name,
			stack->addresses[i] - start);
	}
}

static void compare(struct subject *subject)
{
	const struct call_stack *ours = &subject->ours, *theirs = &subject->theirs;
	size_t n = 0;

	while (n < MIN(ours->n, theirs->n) && ours->addresses[n] == theirs->addresses[n])
		n++;
	subject->n_frames += n;
	subject->n_complete += ours->end == STACK_COMPLETE;
	if (n == ours->n && n == theirs->n) {
		subject->n_same++;
		return;
	}

	*(n == ours->n	   ? &subject->n_shorter
	  : n == theirs->n ? &subject->n_longer
			   : &subject->n_wrong) += 1;
	fprintf(stderr, "perfd has %zu frames and ends with %s; libdw has %zu\n", ours->n,
		stack_end_key(ours->end), theirs->n);
	print_frame(subject, "both", ours, n - 1);
	print_frame(subject, "perfd", ours, n);
	print_frame(subject, "libdw", theirs, n);
}

int main(int argc, char **argv)
{
	static struct subject subject = { .cap.limit = UINT32_MAX };
	uint64_t random, n;

	if (argc < 4 || parse_number(argv[1], 1, UINT64_MAX, &random) < 0 ||
	    parse_number(argv[2], 1, UINT32_MAX, &n) < 0)
		errx(2, "usage: against_libdw SEED STACKS COMMAND...");
	for (uint64_t i = 0; i < n; i++) {
		tracee_stop_at_random(&subject.tracee, argv + 3, &random, MAX_US, true);
		unwind_ours(&subject);
		unwind_theirs(&subject);
		tracee_resume(&subject.tracee);
		compare(&subject);
	}
	tracee_deinit(&subject.tracee);
	printf("{\"same\": %" PRIu64 ", \"shorter\": %" PRIu64 ", \"longer\": %" PRIu64
	       ", \"wrong\": %" PRIu64 ", \"complete\": %" PRIu64 ", \"frames\": %" PRIu64
	       ", \"rule_bytes\": %" PRIu64 "}\n",
	       subject.n_same, subject.n_shorter, subject.n_longer, subject.n_wrong,
	       subject.n_complete, subject.n_frames, subject.cap.used);
	return 0;
}
