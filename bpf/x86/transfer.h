/* Data transfers beyond plain moves: conditional moves, exchanges and extensions. */
#pragma once

#include "basic.h"

/* @chosen if @condition is 1, and @other if it is 0. */
INLINE struct value choose(struct value condition, struct value chosen, struct value other)
{
	__u64 mask = ones_if(condition.bits);

	return (struct value){ blend(mask, chosen.bits, other.bits),
			       blend(mask, chosen.unknown, other.unknown) |
				       condition.unknown * EVERY_BYTE };
}

/* XCHG, and XADD, whose second operand is a register. */
INLINE int execute_exchange(struct machine *m, const struct instruction *in)
{
	struct value a = get_a(m, in), b = get_b(m, in);

	if (in->form.operation == OP_EXCHANGE_ADD)
		b = add(m, a, b, 0, in->form.size, 0);
	if (in->form.classes[B] == CLASS_MEMORY)
		put(m, in->at[B], in->form.size, a);
	else
		put_register(m, in->at[B], in->form.size, a);
	put_result(m, in, b);
	return GO_ON;
}

OUTLINE int execute_compare_exchange(struct machine *m, const struct instruction *in)
{
	struct value found, expected;
	__u64 size;

	REQUIRE(m && in);
	size = in->form.size;
	found = get_a(m, in);
	expected = get(m, RAX, size);
	if (found.unknown | expected.unknown)
		return end_unknown(m, END_UNKNOWN_OPERAND, found.unknown | expected.unknown);

	add(m, expected, found, 0, size, 1);
	if (found.bits == expected.bits) {
		put_result(m, in, get_b(m, in));
		return GO_ON;
	}
	/* CPUs differ on whether a 32-bit register that stays the same loses its upper half. */
	if (in->form.written_size > size)
		put(m, in->at[TO] + 4, 4, unknown_from(ORIGIN_UNDEFINED));
	put_register(m, RAX, size, found);
	return GO_ON;
}

/* CMPXCHG8B and CMPXCHG16B. */
OUTLINE int execute_compare_exchange_pair(struct machine *m, const struct instruction *in)
{
	struct value low, high, rax, rdx;
	__u64 half, at, unknown;
	bool equal;

	REQUIRE(m && in);
	half = in->form.memory_size / 2;
	at = in->at[TO];
	if (half == 8 && m->operand_address % 16)
		return END_TRAP;
	low = get(m, at, half);
	high = get(m, at + half, half);
	rax = get(m, RAX, half);
	rdx = get(m, RDX, half);
	unknown = low.unknown | high.unknown | rax.unknown | rdx.unknown;
	if (unknown)
		return end_unknown(m, END_UNKNOWN_OPERAND, unknown);

	equal = low.bits == rax.bits && high.bits == rdx.bits;
	set_flags(m, FLAG_ZERO, equal * FLAG_ZERO, 0);
	if (equal) {
		put(m, at, half, get_word(m, RBX));
		put(m, at + half, half, get_word(m, RCX));
	} else {
		put_word(m, RAX, low);
		put_word(m, RDX, high);
	}
	return GO_ON;
}

INLINE struct value swap_bytes(struct value value, __u64 size)
{
	return (struct value){ __builtin_bswap64(value.bits) >> spare_bits(size),
			       __builtin_bswap64(value.unknown) >> spare_bits(size) };
}

/* MOV between the accumulator and a 64-bit address, which is in the place of an immediate. */
OUTLINE int execute_move_absolute(struct machine *m, const struct instruction *in)
{
	__u64 at, size, stores;

	REQUIRE(m && in);
	size = in->form.size;
	stores = bounded(in->form.variant, 1);
	at = locate(m, in->immediate, size, stores ? ACCESS_WRITE : ACCESS_READ);
	if (!at)
		return m->end;
	if (stores)
		put(m, at, size, get_word(m, RAX));
	else
		put_register(m, RAX, size, get_word(m, at));
	return GO_ON;
}

OUTLINE int execute_data_transfer(struct machine *m, const struct instruction *in)
{
	struct value value;
	__u64 size;

	REQUIRE(m && in);
	size = in->form.size;
	switch (in->form.operation) {
	case OP_MOVE_IF:
		put_result(m, in,
			   choose(test_condition(m, in->form.variant), get_b(m, in), get_a(m, in)));
		return GO_ON;
	case OP_SET_IF:
		put(m, in->at[TO], 1, test_condition(m, in->form.variant));
		return GO_ON;
	case OP_EXCHANGE:
	case OP_EXCHANGE_ADD:
		return execute_exchange(m, in);
	case OP_COMPARE_EXCHANGE:
		return execute_compare_exchange(m, in);
	case OP_COMPARE_EXCHANGE_PAIR:
		return execute_compare_exchange_pair(m, in);
	case OP_EXTEND_ACCUMULATOR:
		put_register(m, RAX, size, extend_sign(get(m, RAX, size / 2), size / 2));
		return GO_ON;
	case OP_EXTEND_INTO_RDX:
		value = get(m, RAX, size);
		put_register(m, RDX, size,
			     derived(ones_if(sign_bit(value.bits, size)), value.unknown));
		return GO_ON;
	case OP_SWAP_BYTES:
		put_result(m, in, swap_bytes(get_b(m, in), size));
		return GO_ON;
	case OP_MOVE_ABSOLUTE:
		return execute_move_absolute(m, in);
	default:
		return pop(m, RBP, RBP);
	}
}
