/*
 * lockstep SEED WINDOWS SECONDS COMMAND...
 *
 * Stops a program at random, interprets a window, then single-steps the program through it. After
 * every instruction it compares each branch, register, flag and stored byte that the interpreter
 * claims to know. It stops after WINDOWS or SECONDS, and prints its counts as JSON.
 */
#include <err.h>
#include <signal.h>

#include "disassemble.h"
#include "judge.h"

#define MAX_PAUSE_US 2000

enum verdict {
	AGREED,
	DISAGREED,
	READ_VVAR,
	SIGNALLED,
	N_VERDICTS
};

struct lockstep {
	struct tracee tracee;
	struct machine *whole;		      /* Runs the window first, as BPF would. */
	struct machine *stepped;	      /* Then runs it again beside the CPU. */
	uint8_t compared[N_SLOTS][SLOT_SIZE]; /* Each stored line, as it was last compared. */
	uint64_t verdicts[N_VERDICTS], instructions, branches;
};

static bool stores_agree(struct lockstep *l)
{
	struct machine *m = l->stepped;

	for (unsigned int slot = FIRST_LINE; slot < m->n_lines; slot++) {
		const uint8_t *bytes = cell(m, slot * SLOT_SIZE);

		if (!m->lines[slot].allowed[ACCESS_WRITE] ||
		    memcmp(l->compared[slot], bytes, SLOT_SIZE) == 0)
			continue;
		if (!line_agrees(&l->tracee, m, slot))
			return false;
		memcpy(l->compared[slot], bytes, SLOT_SIZE);
	}
	return true;
}

/* If the CPU has just run a branch, it must be the window's next. */
static bool branch_agrees(struct lockstep *l, const ZydisDisassembledInstruction *real,
			  unsigned int *n_seen)
{
	uint64_t from = real->runtime_address, to = l->tracee.regs.rip;
	const struct branch *ours = &l->whole->branches[*n_seen];
	enum branch_type type = branch_type_by_zydis(&real->info);
	bool fell_through = type == BRANCH_COND && to == from + real->info.length;
	uint64_t length = type == BRANCH_CALL || type == BRANCH_IND_CALL ? real->info.length : 0;

	if (type == BRANCH_UNKNOWN)
		return true;
	/* A branch to the next instruction looks the same either way. */
	if (fell_through && real->operands[0].imm.value.s == 0)
		fell_through = ours->flags & BRANCH_NOT_TAKEN;
	if (++*n_seen <= l->whole->n_branches && ours->from == from && ours->to == to &&
	    ours->flags == (type << BRANCH_TYPE_SHIFT | fell_through * BRANCH_NOT_TAKEN |
			    length << BRANCH_LENGTH_SHIFT))
		return true;
	fprintf(stderr, "the branch to %#lx is not the window's next\n", to);
	return false;
}

static enum verdict compare_step(struct lockstep *l, unsigned int *n_branches)
{
	struct machine *m = l->stepped;
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = tracee_read(&l->tracee, bytes, m->ip, sizeof(bytes));
	ZydisDisassembledInstruction real = disassemble(m->ip, bytes, size);
	struct instruction in;
	int signal;

	if (native_decode(m, &in) || native_step(m))
		errx(EXIT_FAILURE, "the window ended sooner the second time, at %s", real.text);
	signal = catch_up(&l->tracee, m, &in);
	if (signal && signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE)
		return SIGNALLED;
	if (!signal && registers_agree(&l->tracee, m) && stores_agree(l) &&
	    branch_agrees(l, &real, n_branches) &&
	    ((in.form.operation < OP_MASK_LOGIC && in.form.classes[TO] != CLASS_MASK) ||
	     vectors_agree(&l->tracee, m)))
		return AGREED;
	fprintf(stderr, "  after this, with signal %d:\n", signal);
	print_instruction(in.address, bytes, size);
	return DISAGREED;
}

static enum verdict compare_window(struct lockstep *l)
{
	unsigned int n_branches = 0;

	native_start(l->whole, &l->tracee.regs);
	native_run(l->whole, WINDOW_INSTRUCTIONS_DEFAULT);
	if (l->tracee.read_vvar)
		return READ_VVAR;

	native_start(l->stepped, &l->tracee.regs);
	for (unsigned int i = 0; i < l->whole->record.n_instructions; i++) {
		enum verdict verdict = compare_step(l, &n_branches);

		if (verdict != AGREED)
			return verdict;
	}
	if (n_branches != l->whole->n_branches) {
		fprintf(stderr, "the window has branches that the CPU did not run\n");
		return DISAGREED;
	}
	if (!memory_agrees(&l->tracee, l->stepped) || !vectors_agree(&l->tracee, l->stepped))
		return DISAGREED;
	l->instructions += l->whole->record.n_instructions;
	l->branches += n_branches;
	return AGREED;
}

int main(int argc, char **argv)
{
	static struct lockstep l;
	uint64_t random, windows, seconds, deadline_ns;

	if (argc < 5 || parse_number(argv[1], 0, UINT64_MAX, &random) < 0 ||
	    parse_number(argv[2], 1, UINT64_MAX, &windows) < 0 ||
	    parse_number(argv[3], 1, UINT32_MAX, &seconds) < 0)
		errx(2, "usage: lockstep SEED WINDOWS SECONDS COMMAND...");
	stay_on_this_cpu();
	l.whole = native_new(&l.tracee.host);
	l.stepped = native_new(&l.tracee.host);

	deadline_ns = now_ns(CLOCK_MONOTONIC) + seconds * NS_PER_S;
	while (l.verdicts[AGREED] < windows && l.verdicts[DISAGREED] < 10 &&
	       now_ns(CLOCK_MONOTONIC) < deadline_ns) {
		tracee_stop_at_random(&l.tracee, argv + 4, &random, MAX_PAUSE_US, false);
		l.verdicts[compare_window(&l)]++;
		tracee_resume(&l.tracee);
	}
	tracee_deinit(&l.tracee);

	printf("{\"windows\": %lu, \"disagreements\": %lu, \"read_vvar\": %lu, \"signalled\": %lu, "
	       "\"instructions\": %lu, \"branches\": %lu}\n",
	       l.verdicts[AGREED], l.verdicts[DISAGREED], l.verdicts[READ_VVAR],
	       l.verdicts[SIGNALLED], l.instructions, l.branches);
	return l.verdicts[DISAGREED] ? EXIT_FAILURE : EXIT_SUCCESS;
}
