/*
 * Compares all that the interpreter claims to know with a thread that has really run the same
 * instructions. Each function prints the first difference, and returns whether there was none.
 */
#pragma once

#include "tracee.h"

static inline bool is_string(const struct instruction *in)
{
	return in->form.operation >= OP_COPY_STRING && in->form.operation <= OP_SCAN_STRING;
}

/*
 * Has the CPU run the instruction at @address, which the interpreter has just run: for a repeated
 * string instruction, as far as the interpreter got. Returns as tracee_step() does.
 */
int catch_up(struct tracee *tracee, struct machine *m, const struct instruction *in);

/* The instruction pointer, the general registers and the flags. */
bool registers_agree(struct user_regs_struct *regs, struct machine *m);

/* The vector and mask registers. */
bool vector_state_agrees(struct vector_state *state, struct machine *m);
bool vectors_agree(const struct tracee *tracee, struct machine *m);

bool line_agrees(const struct tracee *tracee, struct machine *m, unsigned int slot);
bool memory_agrees(const struct tracee *tracee, struct machine *m);
