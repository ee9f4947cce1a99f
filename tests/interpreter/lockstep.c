/*
 * lockstep SEED WINDOWS SECONDS COMMAND...
 *
 * Stops a program at random, interprets a window, then has the program run through it. After every
 * instruction it compares each branch, register and flag that the interpreter claims to know, and
 * at the end all memory that the window touched. It stops after WINDOWS or SECONDS, and prints its
 * counts as JSON.
 *
 * Most windows run as a replica, which is fast. The others are single-stepped where they lie, and
 * their stores too are compared after every instruction.
 */
#include <err.h>

#include "judge.h"
#include "replica.h"

#define MAX_PAUSE_US 500
#define WINDOWS_FOR_EACH_STEPPED 100

enum verdict {
	AGREED,
	DISAGREED,
	READ_VVAR,
	SIGNALLED,
	N_VERDICTS
};

/* The thread's memory as it was when it stopped. A window reads at most N_SLOTS lines. */
struct snapshot {
	struct host host;
	struct tracee *tracee;
	uint64_t addresses[2 * N_SLOTS]; /* A hash table. 0 is free. */
	uint8_t lines[2 * N_SLOTS][LINE_SIZE];
};

struct lockstep {
	struct tracee tracee;
	struct snapshot snapshot;
	struct replica *replica;
	struct machine *whole;		      /* Runs the window first, as BPF would. */
	struct machine *stepped;	      /* Then runs it again beside the CPU. */
	uint8_t compared[N_SLOTS][SLOT_SIZE]; /* Each stored line, as it was last compared. */
	unsigned int n_branches;	      /* That the CPU has run in this window. */
	uint64_t verdicts[N_VERDICTS], single_stepped, instructions, branches;
};

static uint64_t snapshot_page(struct host *host, uint64_t address)
{
	struct host *live = &((struct snapshot *)host)->tracee->host;

	return live->page(live, address);
}

static bool snapshot_read(struct host *host, void *line, uint64_t address)
{
	struct snapshot *s = (struct snapshot *)host;
	size_t i = address / LINE_SIZE % ARRAY_SIZE(s->addresses);

	while (s->addresses[i] && s->addresses[i] != address)
		i = (i + 1) % ARRAY_SIZE(s->addresses);
	if (!s->addresses[i] &&
	    tracee_read(s->tracee, s->lines[i], address, LINE_SIZE) != LINE_SIZE)
		return false;
	s->addresses[i] = address;
	memcpy(line, s->lines[i], LINE_SIZE);
	return true;
}

static struct path_step fetch(struct lockstep *l, uint64_t address)
{
	struct path_step step = { address };
	uint8_t lines[2][LINE_SIZE] = { 0 };

	snapshot_read(&l->snapshot.host, lines[0], address & -LINE_SIZE);
	if (address % LINE_SIZE + sizeof(step.bytes) > LINE_SIZE)
		snapshot_read(&l->snapshot.host, lines[1], (address & -LINE_SIZE) + LINE_SIZE);
	memcpy(step.bytes, (uint8_t *)lines + address % LINE_SIZE, sizeof(step.bytes));
	return step;
}

/* Interprets the next instruction, or the next part of a repeated one. */
static struct instruction step(struct lockstep *l)
{
	struct instruction in;

	if (native_decode(l->stepped, &in) || native_step(l->stepped))
		errx(EXIT_FAILURE, "the window ended sooner the second time, at %#llx", in.address);
	return in;
}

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
static bool branch_agrees(struct lockstep *l, const ZydisDisassembledInstruction *real, uint64_t to)
{
	uint64_t from = real->runtime_address;
	const struct branch *ours = &l->whole->branches[l->n_branches];
	enum branch_type type = branch_type_by_zydis(&real->info);
	bool fell_through = type == BRANCH_COND && to == from + real->info.length;
	uint64_t length = type == BRANCH_CALL || type == BRANCH_IND_CALL ? real->info.length : 0;

	if (type == BRANCH_UNKNOWN)
		return true;
	/* A branch to the next instruction looks the same either way. */
	if (fell_through && real->operands[0].imm.value.s == 0)
		fell_through = ours->flags & BRANCH_NOT_TAKEN;
	if (++l->n_branches <= l->whole->n_branches && ours->from == from && ours->to == to &&
	    ours->flags == (type << BRANCH_TYPE_SHIFT | fell_through * BRANCH_NOT_TAKEN |
			    length << BRANCH_LENGTH_SHIFT))
		return true;
	fprintf(stderr, "the branch to %#lx is not the window's next\n", to);
	return false;
}

static enum verdict disagree(struct lockstep *l, uint64_t address, int signal)
{
	fprintf(stderr, "  after this, with signal %d:\n", signal);
	print_instruction(address, fetch(l, address).bytes, ZYDIS_MAX_INSTRUCTION_LENGTH);
	return DISAGREED;
}

static enum verdict compare_step(struct lockstep *l)
{
	struct machine *m = l->stepped;
	struct path_step code = fetch(l, m->ip);
	ZydisDisassembledInstruction real = disassemble(m->ip, code.bytes, sizeof(code.bytes));
	struct instruction in = step(l);
	int signal = catch_up(&l->tracee, m, &in);

	if (signal && !is_fault(signal))
		return SIGNALLED;
	if (!signal && registers_agree(&l->tracee.regs, m) && stores_agree(l) &&
	    branch_agrees(l, &real, l->tracee.regs.rip) &&
	    ((in.form.operation < OP_MASK_LOGIC && in.form.classes[TO] != CLASS_MASK) ||
	     vectors_agree(&l->tracee, m)))
		return AGREED;
	return disagree(l, in.address, signal);
}

static enum verdict compare_stepping(struct lockstep *l, unsigned int n_steps)
{
	enum verdict verdict = AGREED;

	native_start(l->stepped, &l->tracee.regs);
	for (unsigned int i = 0; i < n_steps && verdict == AGREED; i++)
		verdict = compare_step(l);
	l->single_stepped += verdict == AGREED;
	return verdict;
}

static bool is_unfinished(const struct lockstep *l, const struct instruction *in)
{
	return is_string(in) && l->stepped->ip == in->address;
}

/* A replica cannot stop inside a repeated instruction, so it leaves @n_steps short of that. */
static enum verdict compare_replica(struct lockstep *l, unsigned int *n_steps)
{
	static struct path_step path[WINDOW_INSTRUCTIONS_MAX];
	static struct vector_state vectors;
	struct user_regs_struct regs = l->tracee.regs;
	unsigned int n_whole_steps = 0;
	size_t n = 0;
	int signal;

	native_start(l->stepped, &regs);
	for (unsigned int i = 0; i < *n_steps; i++) {
		struct instruction in = step(l);

		if (is_unfinished(l, &in))
			continue;
		path[n++] = fetch(l, in.address);
		n_whole_steps = i + 1;
	}
	*n_steps = n_whole_steps;
	signal = replica_run(l->replica, &l->tracee, path, n);
	if (signal)
		return disagree(l, regs.rip, signal);

	native_start(l->stepped, &regs);
	for (size_t i = 0; i < n; i++) {
		struct instruction in;

		do
			in = step(l);
		while (is_unfinished(l, &in));
		replica_get_registers(l->replica, i, &regs);
		if (!registers_agree(&regs, l->stepped) ||
		    !branch_agrees(l, replica_instruction(l->replica, i), regs.rip) ||
		    (replica_get_vectors(l->replica, i, &vectors) &&
		     !vector_state_agrees(&vectors, l->stepped)))
			return disagree(l, in.address, 0);
	}
	return AGREED;
}

static enum verdict compare_window(struct lockstep *l)
{
	unsigned int n_steps;
	enum verdict verdict;

	memset(l->snapshot.addresses, 0, sizeof(l->snapshot.addresses));
	native_start(l->whole, &l->tracee.regs);
	native_run(l->whole, WINDOW_INSTRUCTIONS_MAX);
	if (l->tracee.read_vvar)
		return READ_VVAR;

	n_steps = l->whole->record.n_instructions;
	l->n_branches = 0;
	if (l->verdicts[AGREED] % WINDOWS_FOR_EACH_STEPPED == 0)
		verdict = compare_stepping(l, n_steps);
	else
		verdict = compare_replica(l, &n_steps);
	if (verdict != AGREED)
		return verdict;
	if (l->n_branches != l->whole->n_branches) {
		fprintf(stderr, "the window has branches that the CPU did not run\n");
		return DISAGREED;
	}
	if (!memory_agrees(&l->tracee, l->stepped) || !vectors_agree(&l->tracee, l->stepped))
		return DISAGREED;
	l->instructions += n_steps;
	l->branches += l->n_branches;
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
	l.snapshot.host = (struct host){ snapshot_page, snapshot_read };
	l.snapshot.tracee = &l.tracee;
	l.replica = replica_new();
	l.whole = native_new(&l.snapshot.host);
	l.stepped = native_new(&l.snapshot.host);

	deadline_ns = now_ns(CLOCK_MONOTONIC) + seconds * NS_PER_S;
	while (l.verdicts[AGREED] < windows && !l.verdicts[DISAGREED] &&
	       now_ns(CLOCK_MONOTONIC) < deadline_ns) {
		tracee_stop_at_random(&l.tracee, argv + 4, &random, MAX_PAUSE_US, false);
		l.verdicts[compare_window(&l)]++;
		tracee_resume(&l.tracee);
	}
	tracee_deinit(&l.tracee);

	printf("{\"windows\": %lu, \"disagreements\": %lu, \"read_vvar\": %lu, \"signalled\": %lu, "
	       "\"single_stepped\": %lu, \"instructions\": %lu, \"branches\": %lu}\n",
	       l.verdicts[AGREED], l.verdicts[DISAGREED], l.verdicts[READ_VVAR],
	       l.verdicts[SIGNALLED], l.single_stepped, l.instructions, l.branches);
	return l.verdicts[DISAGREED] ? EXIT_FAILURE : EXIT_SUCCESS;
}
