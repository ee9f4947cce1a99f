/*
 * single_instructions SEED CASES
 *
 * Runs random instructions on random states, interpreted and on the CPU, and compares the results.
 * Some inputs are hidden from the interpreter, which must not claim to know what depends on them.
 */
#include <err.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "disassemble.h"
#include "encodings.h"
#include "judge.h"
#include "random.h"
#include "x86/prefixes.h"

/* A page of code, a gap, and a page of data; low, so that 32-bit addresses reach them. */
#define CODE 0x10000000UL
#define DATA (CODE + 2 * PAGE_BYTES)

#define MXCSR_OFFSET 24
#define MXCSR_MASKED 0x1f80
#define MXCSR_MODES 0xe040 /* Rounding, and the two that flush denormals. */
#define EFLAGS_RANDOM 0xcd5
#define EFLAGS_FIXED 0x202
#define MAX_FAILURES 20

struct bench {
	struct tracee tracee;
	struct machine *m;
	struct vector_state vectors;
	uint64_t random;
	uint64_t pool[4]; /* Values that recur within a case, so that comparisons come out equal. */
	uint64_t chosen[1 << 16]; /* By a hash of the form. */
	uint64_t compared[OP_NONE], faults, not_on_this_cpu, failures;
};

static uint64_t random_real(uint64_t *random)
{
	static const uint64_t special[] = {
		0x7ff0000000000000, 0x7ff8000000000000, 0x8000000000000000, 0x43e0000000000000,
		0xc3e0000000000000, 0x41e0000000000000, 0x0010000000000000, 0x7fe0000000000000,
		0x7f800000,	    0x7fc00000,		0x4f000000,	    0x00800000,
	};
	double real = ((double)random_below(random, 65) - 32) / (1 << random_below(random, 4));
	float narrow[2] = { real, -real };
	uint64_t bits;

	if (one_in(random, 2)) {
		real /= 1 + random_below(random, 1000);
		narrow[0] = real;
	}
	if (one_in(random, 4))
		return special[random_below(random, ARRAY_SIZE(special))];
	if (one_in(random, 2))
		memcpy(&bits, &real, sizeof(bits));
	else
		memcpy(&bits, narrow, sizeof(bits));
	return bits;
}

static uint64_t random_value(struct bench *b)
{
	uint64_t word = random_word(&b->random), shift = random_below(&b->random, 64);

	switch (random_below(&b->random, 10)) {
	case 0:
		return word % 3 - 1;
	case 1:
		return (1ULL << (shift | 7)) - word % 2;
	case 2:
		return word >> shift;
	case 3:
		return -(word >> shift);
	case 4:
	case 5:
		return random_real(&b->random);
	case 6:
	case 7:
		return b->pool[word % ARRAY_SIZE(b->pool)];
	default:
		return word;
	}
}

static uint64_t random_pointer(struct bench *b)
{
	uint64_t offset = random_below(&b->random, PAGE_BYTES);

	return DATA + (one_in(&b->random, 2) ? offset & -64 : offset);
}

/* These end any window of user mode. */
static bool never_runs(enum operation operation)
{
	return operation >= OP_MOVE_SEGMENT_BASE && operation <= OP_END;
}

/* Evens out the forms, of which some are thousands of times likelier than others. */
static bool is_wanted(struct bench *b, const struct form *form)
{
	uint64_t hash = 0, *count;

	if (never_runs(form->operation))
		return false;
	for (size_t i = 0; i < sizeof(*form); i += 8) {
		hash += WORD((const uint8_t *)form + i);
		hash = random_word(&hash);
	}
	count = &b->chosen[hash % ARRAY_SIZE(b->chosen)];
	if (random_below(&b->random, *count * *count + 1) > 100)
		return false;
	++*count;
	return true;
}

/* Picks an instruction that the interpreter accepts, and puts it where `rip` points. */
static void choose_instruction(struct bench *b, struct instruction *ret)
{
	b->tracee.regs.rip = CODE + random_below(&b->random, PAGE_BYTES - ENCODING_SIZE);
	do {
		random_encoding(&b->random, (uint8_t *)b->tracee.regs.rip);
		native_start(b->m, &b->tracee.regs);
	} while (native_decode(b->m, ret) || !is_wanted(b, &ret->form));
}

/* Makes most memory operands fall on the data. */
static void aim(struct bench *b, const struct instruction *in)
{
	struct user_regs_struct *regs = &b->tracee.regs;
	enum operation operation = in->form.operation;
	uint64_t index = 0;

	regs->rsp = random_pointer(b);
	if (operation == OP_LEAVE)
		regs->rbp = random_pointer(b);
	if (operation == OP_MOVE_ABSOLUTE)
		WORD(in->address + in->length - 8) = random_pointer(b);
	if (operation >= OP_COPY_STRING && operation <= OP_SCAN_STRING) {
		regs->rsi = random_pointer(b);
		regs->rdi = one_in(&b->random, 2) ? random_pointer(b)
						  : regs->rsi + random_below(&b->random, 80) - 40;
		regs->rcx = random_below(&b->random, 40);
	}
	if (operation == OP_BIT_TEST && in->form.classes[B] == CLASS_GENERAL)
		*general_register(regs, in->at[B] / 8) = random_below(&b->random, 2000) - 1000;
	if (!in->form.displacement_scale || in->base == ZERO_AT || operation == OP_LOAD_ADDRESS)
		return;
	if (in->index != ZERO_AT)
		index = *general_register(regs, in->index / 8) << in->scale_shift;
	*general_register(regs, in->base / 8) = random_pointer(b) - in->displacement - index -
						(in->prefixes & PREFIX_FS ? regs->fs_base : 0);
}

/* Gives the interpreter a word. When @hides, some bytes may be unknown, and wrong. */
static void show(struct bench *b, uint64_t at, uint64_t bits, bool hides)
{
	uint64_t hidden = 0;

	if (hides && one_in(&b->random, 4))
		hidden = (random_word(&b->random) & EVERY_BYTE) * 0xff >>
			 random_below(&b->random, 8) * 8;
	put_word(b->m, at,
		 (struct value){ bits ^ (random_word(&b->random) & hidden),
				 hidden & ORIGIN_OPAQUE * EVERY_BYTE });
}

static void set_up_vectors(struct bench *b, bool hides)
{
	uint32_t mxcsr = MXCSR_MASKED | (random_word(&b->random) & MXCSR_MODES);
	uint8_t *word;

	for (unsigned int i = 0; i < N_VECTORS; i++)
		for (unsigned int offset = 0; offset < VECTOR_SIZE; offset += 8)
			if ((word = vector_word(&b->vectors, i, offset)))
				show(b, VECTOR_AT(i) + offset, WORD(word) = random_value(b), hides);
	for (unsigned int i = 0; i < 8; i++)
		if ((word = mask_word(&b->vectors, i)))
			show(b, MASK_AT(i), WORD(word) = random_value(b), hides);
	b->m->live_vectors = UINT32_MAX;
	memcpy(b->vectors.bytes + MXCSR_OFFSET, &mxcsr, sizeof(mxcsr));
	tracee_set_vectors(&b->tracee, &b->vectors);
}

static void set_up(struct bench *b, const struct instruction *in)
{
	struct user_regs_struct *regs = &b->tracee.regs;
	bool hides = one_in(&b->random, 3);

	for (size_t i = 0; i < ARRAY_SIZE(b->pool); i++)
		b->pool[i] = i ? random_value(b) : DATA;
	for (size_t i = 0; i < PAGE_BYTES; i += 8)
		WORD(DATA + i) = random_value(b);
	for (unsigned int i = 0; i < 16; i++)
		*general_register(regs, i) = random_value(b);
	regs->eflags = EFLAGS_FIXED | (random_word(&b->random) & EFLAGS_RANDOM);
	regs->orig_rax = -1;
	aim(b, in);
	tracee_set_registers(&b->tracee);

	native_start(b->m, regs);
	for (unsigned int i = 0; i < 16; i++)
		show(b, GENERAL_AT(i), *general_register(regs, i), hides);
	if (hides)
		set_flags(b->m, random_word(&b->random) & ALL_FLAGS, random_word(&b->random),
			  ORIGIN_OPAQUE);
	set_up_vectors(b, hides);
}

/* Where the interpreter foresees a fault that the CPU raises only later, or need not raise. */
static bool may_not_fault(const struct instruction *in)
{
	return in->mask || in->form.operation == OP_OPAQUE ||
	       (in->form.operation >= OP_JUMP && in->form.operation <= OP_RETURN) ||
	       (in->form.operation >= OP_COPY_STRING && in->form.operation <= OP_SCAN_STRING);
}

static bool outcome_agrees(struct bench *b, const struct instruction *in)
{
	int end = native_step(b->m), signal;
	uint8_t data[PAGE_BYTES];

	if (end == END_TRAP || end == END_ABSENT_PAGE) {
		b->faults++;
		return may_not_fault(in) || tracee_step(&b->tracee);
	}
	if (end)
		return true;

	/* So that a store that the interpreter knows nothing of is noticed. */
	memcpy(data, (void *)DATA, sizeof(data));
	signal = catch_up(&b->tracee, b->m, in);
	if (signal == SIGILL && in->form.operation == OP_OPAQUE && in->form.features) {
		b->not_on_this_cpu++;
		return true;
	}
	if (signal) {
		fprintf(stderr, "the CPU raised signal %d\n", signal);
		return false;
	}
	for (unsigned int slot = FIRST_LINE; slot < b->m->n_lines; slot++) {
		uint64_t offset = b->m->lines[slot].last_byte - (LINE_SIZE - 1) - DATA;

		if (offset < PAGE_BYTES)
			memcpy(data + offset, (void *)(DATA + offset), LINE_SIZE);
	}
	b->compared[in->form.operation]++;
	return registers_agree(&b->tracee.regs, b->m) && vectors_agree(&b->tracee, b->m) &&
	       memory_agrees(&b->tracee, b->m) && memcmp(data, (void *)DATA, sizeof(data)) == 0;
}

/* The child only lends its registers. */
static void start_child(struct tracee *tracee)
{
	const int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;

	if (mmap((void *)CODE, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0) ==
		    MAP_FAILED ||
	    mmap((void *)DATA, PAGE_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	tracee->pid = fork();
	if (tracee->pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			pause();
	}
	usleep(10000);
	if (!tracee_stop(tracee, tracee->pid))
		err(EXIT_FAILURE, "cannot trace");
}

int main(int argc, char **argv)
{
	static struct bench b;
	uint64_t cases, compared = 0, n_untested = 0;

	if (argc != 3 || parse_number(argv[1], 0, UINT64_MAX, &b.random) < 0 ||
	    parse_number(argv[2], 1, UINT64_MAX, &cases) < 0)
		errx(2, "usage: single_instructions SEED CASES");
	stay_on_this_cpu();
	start_child(&b.tracee);
	b.m = native_new(&b.tracee.host);
	tracee_get_vectors(&b.tracee, &b.vectors);

	for (uint64_t i = 0; i < cases && b.failures < MAX_FAILURES; i++) {
		struct instruction in;

		choose_instruction(&b, &in);
		set_up(&b, &in);
		if (outcome_agrees(&b, &in))
			continue;
		b.failures++;
		fprintf(stderr, "  case %lu differs:\n", i);
		print_instruction(in.address, (uint8_t *)in.address, in.length);
	}
	tracee_deinit(&b.tracee);

	for (int operation = 0; operation < OP_NONE; operation++) {
		compared += b.compared[operation];
		n_untested += !b.compared[operation] && !never_runs(operation);
	}
	printf("{\"compared\": %lu, \"faults\": %lu, \"not_on_this_cpu\": %lu, "
	       "\"untested_operations\": %lu, \"missing_features\": %u, \"disagreements\": %lu}\n",
	       compared, b.faults, b.not_on_this_cpu, n_untested, b.m->missing_features,
	       b.failures);
	return b.failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
