/* The most common instructions, which run without a call: moves, add, logic, stack and branches. */
#pragma once

#include "address.h"
#include "flags.h"
#include "machine.h"
#include "window/memory.h"

/* Sets every flag, from a result of @size bytes and the two flags that it does not give. */
INLINE void set_result_flags(struct machine *m, __u64 result, __u64 size, __u64 others)
{
	m->flags = others | sign_and_zero(result << spare_bits(size));
	m->parity = result;
	m->unknown_flags = 0;
}

/* Makes every flag unknown, and returns the shadow of a result that depends on all of @unknown. */
INLINE __u64 lose_flags(struct machine *m, __u64 unknown)
{
	m->unknown_flags = ALL_FLAGS;
	m->flags_origin = origin_of(unknown);
	return m->flags_origin * EVERY_BYTE;
}

/* Gives a + b + @carry, or a - b - @carry if @subtracts is 1, and sets every flag. */
INLINE struct value add(struct machine *m, struct value a, struct value b, __u64 carry, __u64 size,
			__u64 subtracts)
{
	__u64 subtract = ones_if(subtracts), shift = spare_bits(size);
	struct value sum = known(a.bits + (((b.bits + carry) ^ subtract) - subtract));

	set_result_flags(
		m, sum.bits, size,
		overflow_and_carry(a.bits << shift, b.bits << shift, sum.bits << shift, subtract));
	if (UNLIKELY((a.unknown | b.unknown) << shift))
		sum.unknown = lose_flags(m, (a.unknown | b.unknown) << shift);
	return sum;
}

INLINE int execute_add(struct machine *m, const struct instruction *in)
{
	put_result(m, in,
		   add(m, get_word(m, in->at[A]), get_word(m, in->at[B]), 0, in->form.size,
		       in->form.variant));
	return GO_ON;
}

/* 0xff in each byte that is known to be zero. */
INLINE __u64 known_zero_bytes(struct value value)
{
	const __u64 low_bits = 0x7f * EVERY_BYTE;
	__u64 any = value.bits | value.unknown;

	return (~(((any & low_bits) + low_bits) | any) >> 7 & EVERY_BYTE) * 0xff;
}

INLINE int execute_logic(struct machine *m, const struct instruction *in, enum operation operation)
{
	struct value a = get_word(m, in->at[A]), b = get_word(m, in->at[B]);
	__u64 bits = operation == OP_AND  ? a.bits & b.bits
		     : operation == OP_OR ? a.bits | b.bits
					  : a.bits ^ b.bits;
	__u64 unknown = (a.unknown | b.unknown) & size_mask(in->form.size);

	set_result_flags(m, bits, in->form.size, 0);
	if (UNLIKELY(unknown)) {
		if (operation == OP_XOR && in->at[A] == in->at[B])
			unknown = 0;
		if (operation == OP_AND)
			unknown &= ~(known_zero_bytes(a) | known_zero_bytes(b));
		if (unknown)
			lose_flags(m, unknown);
	}
	put_result(m, in, (struct value){ bits, unknown });
	return GO_ON;
}

INLINE int execute_move(struct machine *m, const struct instruction *in)
{
	put(m, in->at[TO], in->form.written_size, get_b(m, in));
	return GO_ON;
}

INLINE struct value extend_sign(struct value value, __u64 size)
{
	struct value extended = known(sign_extend(value.bits, size));

	if (UNLIKELY(value.unknown))
		return derived(extended.bits, value.unknown);
	return extended;
}

INLINE int execute_move_signed(struct machine *m, const struct instruction *in)
{
	put_result(m, in, extend_sign(get_b(m, in), in->form.source_size));
	return GO_ON;
}

INLINE int execute_load_address(struct machine *m, const struct instruction *in)
{
	struct value address =
		apply_prefixes(m, in->prefixes & PREFIX_ADDRESS_SIZE, address_sum(m, in));

	if (UNLIKELY(address.unknown))
		address = derived(address.bits, address.unknown);
	put_result(m, in, address);
	return GO_ON;
}

INLINE int push(struct machine *m, struct value value)
{
	struct value top = get_word(m, RSP);
	__u64 at;

	if (UNLIKELY(top.unknown))
		return end_unknown(m, END_UNKNOWN_ADDRESS, top.unknown);
	at = locate(m, top.bits - 8, 8, ACCESS_WRITE);
	if (UNLIKELY(!at))
		return m->end;
	put_word(m, at, value);
	WORD(&m->arena[RSP]) -= 8;
	return GO_ON;
}

/* Pops the word that the register at @pointer points to, into the operand at @to. */
INLINE int pop(struct machine *m, __u64 pointer, __u64 to)
{
	struct value top = get_word(m, pointer);
	__u64 at;

	if (UNLIKELY(top.unknown))
		return end_unknown(m, END_UNKNOWN_ADDRESS, top.unknown);
	at = locate(m, top.bits, 8, ACCESS_READ);
	if (UNLIKELY(!at))
		return m->end;
	put_word(m, RSP, known(top.bits + 8));
	put_word(m, to, get_word(m, at));
	return GO_ON;
}

INLINE int execute_pop(struct machine *m, const struct instruction *in)
{
	/* Such an address is formed after RSP has moved. */
	if (UNLIKELY(in->form.memory_size && in->base == RSP))
		return END_UNSUPPORTED;
	return pop(m, RSP, in->at[TO]);
}

INLINE int branch(struct machine *m, const struct instruction *in, __u64 to, __u64 flags)
{
	ELEMENT(m->branches, m->n_branches++) = (struct branch){ in->address, to, flags };
	m->ip = to;
	return GO_ON;
}

INLINE int branch_if(struct machine *m, const struct instruction *in, struct value taken)
{
	if (UNLIKELY(taken.unknown))
		return end_unknown(m, END_UNKNOWN_BRANCH, taken.unknown);
	return branch(m, in, m->ip + (in->immediate & ones_if(taken.bits)),
		      BRANCH_COND << BRANCH_TYPE_SHIFT | (taken.bits ^ 1) * BRANCH_NOT_TAKEN);
}

INLINE __u64 known_or_zero(struct value value)
{
	return value.bits & ones_if(is_nonzero(value.unknown) ^ 1);
}

/* Where code has no unwind table, this is how the daemon learns who called it. */
INLINE void note_return(struct machine *m)
{
	if (m->n_calls > 0)
		m->n_calls--;
	else
		m->record.returned =
			(struct window_return){ m->n_branches + 1, WORD(&m->arena[RSP]),
						known_or_zero(get_word(m, RBP)),
						known_or_zero(get_word(m, RBX)) };
}

/* A jump, a call or a return. */
INLINE int execute_transfer(struct machine *m, const struct instruction *in,
			    enum operation operation)
{
	struct value target;
	int end;

	if (operation == OP_RETURN) {
		end = pop(m, RSP, SINK_AT);
		if (UNLIKELY(end))
			return end;
		WORD(&m->arena[RSP]) += (__u16)in->immediate;
	}
	target = get_word(m, operation == OP_RETURN ? SINK_AT : in->at[B]);
	if (operation != OP_RETURN && in->form.immediate_size)
		target.bits += m->ip;
	if (UNLIKELY(target.unknown))
		return end_unknown(m, END_UNKNOWN_BRANCH, target.unknown);

	/* The branch itself traps on a non-canonical target, and code stays in its own half. */
	if (UNLIKELY((target.bits ^ m->code_half) >> m->address_bits))
		return END_TRAP;
	if (operation == OP_CALL) {
		end = push(m, known(m->ip));
		if (UNLIKELY(end))
			return end;
		m->n_calls++;
	}
	if (operation == OP_RETURN)
		note_return(m);
	return branch(
		m, in, target.bits,
		(__u64)in->form.variant << BRANCH_TYPE_SHIFT |
			(operation == OP_CALL ? (__u64)in->length << BRANCH_LENGTH_SHIFT : 0));
}
