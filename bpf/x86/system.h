/* The remaining integer instructions: counted loops, flag changes, and what ends a window. */
#pragma once

#include "basic.h"
#include "bits.h"
#include "kernel_mode.h"

enum loop_opcode {
	LOOP_WHILE_UNEQUAL,
	LOOP_WHILE_EQUAL,
	LOOP_ALWAYS,
	JUMP_IF_NO_COUNT
};

INLINE int execute_loop(struct machine *m, const struct instruction *in)
{
	struct value count = get_word(m, RCX), taken = { 1, count.unknown };

	/* On AMD a REP prefix changes the condition. */
	if (in->prefixes)
		return END_UNSUPPORTED;
	if (in->form.variant == JUMP_IF_NO_COUNT)
		return branch_if(m, in, (struct value){ !count.bits, count.unknown });
	if (in->form.variant != LOOP_ALWAYS) {
		taken = test_condition(m,
				       CONDITION_EQUAL + (in->form.variant == LOOP_WHILE_UNEQUAL));
		taken.unknown |= count.unknown;
	}
	WORD(&m->arena[RCX]) = --count.bits;
	taken.bits &= is_nonzero(count.bits);
	return branch_if(m, in, taken);
}

OUTLINE int execute_system(struct machine *m, const struct instruction *in)
{
	struct value value;

	REQUIRE(m && in);
	switch (in->form.operation) {
	case OP_LOOP:
		return execute_loop(m, in);
	case OP_CHANGE_CARRY:
		value = in->form.variant == BIT_FLIP ? get_flag(m, FLAG_CARRY) : known(0);
		set_flags(m, FLAG_CARRY, change_bit(in->form.variant, value.bits, 1) * FLAG_CARRY,
			  value.unknown);
		return GO_ON;
	case OP_SET_DIRECTION:
		m->backward = in->form.variant;
		return GO_ON;
	case OP_FLAGS_FROM_AH:
		value = get(m, AH, 1);
		set_flags(m, ALL_FLAGS & ~FLAG_OVERFLOW, flags_from_eflags(value.bits),
			  value.unknown);
		return GO_ON;
	case OP_FLAGS_TO_AH:
		put(m, AH, 1, unknown_from(ORIGIN_OPAQUE));
		return GO_ON;
	case OP_PUSH_FLAGS:
		return push(m, m->code_half ? saved_flags(m) : unknown_from(ORIGIN_OPAQUE));
	case OP_READ_KEY_RIGHTS:
		if (!m->code_half)
			return END_UNSUPPORTED;
		put_register(m, RAX, 4, get_word(m, KEY_RIGHTS_AT));
		put_word(m, RDX, known(0));
		return GO_ON;
	case OP_SYSTEM_FLAGS:
		return execute_system_flags(m, in);
	case OP_PRIVILEGED:
		return m->code_half ? in->form.variant : END_UNSUPPORTED;
	case OP_TIMESTAMP:
		value = read_timestamp(m);
		put_register(m, RAX, 4, value);
		put_register(m, RDX, 4, (struct value){ value.bits >> 32, value.unknown });
		if (in->form.variant)
			put_register(m, RCX, 4, unknown_from(ORIGIN_ENVIRONMENT));
		return GO_ON;
	case OP_MOVE_SEGMENT_BASE:
		m->moves_segment_base = true;
		return END_UNSUPPORTED;
	default:
		return in->form.variant;
	}
}
