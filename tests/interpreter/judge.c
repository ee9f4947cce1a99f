#include "judge.h"

int catch_up(struct tracee *tracee, struct machine *m, const struct instruction *in)
{
	int signal;

	do
		signal = tracee_step(tracee);
	while (!signal && is_string(in) && tracee->regs.rip == in->address &&
	       (tracee->regs.rcx > get_word(m, RCX).bits || m->ip != in->address));
	return signal;
}

static bool word_agrees(struct value ours, uint64_t real, const char *what, uint64_t which)
{
	for (int shift = 0; shift < 64 && ours.bits != real; shift += 8) {
		if (ours.unknown >> shift & 0xff || !((ours.bits ^ real) >> shift & 0xff))
			continue;
		fprintf(stderr,
			"%s %#lx is %016lx, but the interpreter has %016llx (shadow %016llx)\n",
			what, which, real, ours.bits, ours.unknown);
		return false;
	}
	return true;
}

bool registers_agree(struct user_regs_struct *regs, struct machine *m)
{
	uint64_t known_flags = ALL_FLAGS & ~m->unknown_flags, eflags = regs->eflags;

	for (unsigned int i = 0; i < 16; i++)
		if (!word_agrees(get_word(m, GENERAL_AT(i)), *general_register(regs, i), "register",
				 i))
			return false;
	return word_agrees(known(m->ip), regs->rip, "ip", 0) &&
	       word_agrees(known(get_flags(m) & known_flags),
			   flags_from_eflags(eflags) & known_flags, "flag set", known_flags) &&
	       word_agrees(known(m->backward), eflags >> EFLAGS_DIRECTION_BIT & 1, "direction", 0);
}

bool vector_state_agrees(struct vector_state *state, struct machine *m)
{
	const uint8_t *real;

	for (unsigned int i = 0; i < N_VECTORS; i++)
		for (unsigned int offset = 0; m->live_vectors >> i & 1 && offset < VECTOR_SIZE;
		     offset += 8)
			if ((real = vector_word(state, i, offset)) &&
			    !word_agrees(get_word(m, VECTOR_AT(i) + offset), WORD(real),
					 "vector and offset", i << 8 | offset))
				return false;
	for (unsigned int i = 0; i < 8; i++)
		if ((real = mask_word(state, i)) &&
		    !word_agrees(get_word(m, MASK_AT(i)), WORD(real), "mask", i))
			return false;
	return true;
}

bool vectors_agree(const struct tracee *tracee, struct machine *m)
{
	struct vector_state state;

	tracee_get_vectors(tracee, &state);
	return vector_state_agrees(&state, m);
}

bool line_agrees(const struct tracee *tracee, struct machine *m, unsigned int slot)
{
	uint64_t address = m->lines[slot].last_byte - (LINE_SIZE - 1), real[LINE_SIZE / 8] = { 0 };

	tracee_read(tracee, real, address, sizeof(real));
	for (size_t i = 0; i < ARRAY_SIZE(real); i++)
		if (!word_agrees(get_word(m, slot * SLOT_SIZE + i * 8), real[i], "memory at",
				 address + i * 8))
			return false;
	return true;
}

bool memory_agrees(const struct tracee *tracee, struct machine *m)
{
	for (unsigned int slot = FIRST_LINE; slot < m->n_lines; slot++)
		if (!line_agrees(tracee, m, slot))
			return false;
	return true;
}
