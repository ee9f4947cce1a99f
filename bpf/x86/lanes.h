/*
 * Vector instructions in which each element of the result comes from the same element of the
 * operands. They work on a word of elements at a time, and leave their result at RESULT_AT.
 */
#pragma once

#include "mask.h"

/* The elements of a word: `tops` has the highest bit of each. */
struct lanes {
	__u64 tops;
	__u64 top_bit;
};

INLINE struct lanes lanes_of(__u64 element_size)
{
	__u64 top_bit = (element_size * 8 - 1) & 63;

	return (struct lanes){ ~0ULL / size_mask(element_size) << top_bit, top_bit };
}

/* Fills each element with its top bit. */
INLINE __u64 lanes_spread(struct lanes lanes, __u64 word)
{
	word &= lanes.tops;
	return word | (word - (word >> lanes.top_bit));
}

INLINE __u64 lanes_nonzero(struct lanes lanes, __u64 word)
{
	return lanes_spread(lanes, word | ((word & ~lanes.tops) + ~lanes.tops));
}

INLINE __u64 lanes_add(struct lanes lanes, __u64 a, __u64 b)
{
	return ((a & ~lanes.tops) + (b & ~lanes.tops)) ^ ((a ^ b) & lanes.tops);
}

INLINE __u64 lanes_subtract(struct lanes lanes, __u64 a, __u64 b)
{
	return ~lanes_add(lanes, ~a, b);
}

INLINE __u64 lanes_less(struct lanes lanes, __u64 a, __u64 b, __u64 comparison)
{
	__u64 signs = lanes.tops & ones_if(comparison / COMPARE_SIGNED & 1);

	return lanes_spread(lanes, blend(a ^ b, b ^ signs, lanes_subtract(lanes, a, b)));
}

INLINE __u64 lanes_compare(struct lanes lanes, __u64 a, __u64 b, __u64 comparison)
{
	__u64 holds = 0;

	if (comparison & COMPARE_DISJOINT)
		holds = ~lanes_nonzero(lanes, a & b);
	else if ((comparison & 3) == COMPARE_EQUAL)
		holds = ~lanes_nonzero(lanes, a ^ b);
	else if ((comparison & 3) == COMPARE_LESS)
		holds = lanes_less(lanes, a, b, comparison);
	else if ((comparison & 3) == COMPARE_LESS_OR_EQUAL)
		holds = ~lanes_less(lanes, b, a, comparison);
	return holds ^ ones_if(comparison / COMPARE_NOT & 1);
}

INLINE __u64 lanes_shift(struct lanes lanes, __u64 word, __u64 count, enum operation direction)
{
	__u64 fill = direction == OP_SHIFT_SIGNED ? lanes_spread(lanes, word) : 0;
	__u64 ones = lanes.tops >> lanes.top_bit, staying;

	if (count > lanes.top_bit)
		return fill;
	staying = ones * (~0ULL >> (63 - lanes.top_bit) >> count);
	if (direction == OP_SHIFT_LEFT)
		return (word & staying) << count;
	return blend(staying, word >> count, fill);
}

/* The top bits of a word's elements, packed at the bottom. */
INLINE __u64 lanes_signs(__u64 word, __u64 element_size)
{
	switch (element_size) {
	case 1:
		return (word & 0x80 * EVERY_BYTE) * 0x0002040810204081 >> 56;
	case 2:
		return (word & 0x8000800080008000) * 0x0000200040008001 >> 60;
	case 4:
		return (word >> 31 & 1) | (word >> 63) << 1;
	default:
		return word >> 63;
	}
}

OUTLINE __u64 compute_lanes(const struct instruction *in, __u64 a, __u64 b)
{
	struct lanes lanes;
	__u64 variant;

	REQUIRE(in);
	lanes = lanes_of(in->form.element_size);
	variant = in->form.variant;
	switch (in->form.operation) {
	case OP_VECTOR_ADD:
		return variant ? lanes_subtract(lanes, a, b) : lanes_add(lanes, a, b);
	case OP_VECTOR_ADD_SATURATED:
		if (variant)
			return lanes_subtract(lanes, a, b) & ~lanes_less(lanes, a, b, 0);
		return lanes_add(lanes, a, b) | lanes_less(lanes, ~a, b, 0);
	case OP_VECTOR_MINIMUM:
		return blend(lanes_compare(lanes, a, b, variant | COMPARE_LESS), a, b);
	case OP_VECTOR_COMPARE:
		if (variant & COMPARE_BY_IMMEDIATE)
			variant |= in->immediate & 7;
		return lanes_compare(lanes, a, b, variant);
	case OP_VECTOR_SHIFT:
		return lanes_shift(lanes, b, in->immediate & 0xff, variant);
	default:
		return b;
	}
}

/* Whether the result does not depend on the operands, if they are the same register. */
INLINE bool is_idiom(const struct form *form)
{
	switch (form->operation) {
	case OP_VECTOR_LOGIC:
		return cancels_itself(form->variant);
	case OP_VECTOR_ADD:
	case OP_VECTOR_ADD_SATURATED:
		return form->variant;
	default:
		return form->operation == OP_VECTOR_COMPARE && !(form->variant & COMPARE_DISJOINT);
	}
}

/* VPTERNLOG, which also reads its destination. */
INLINE struct value ternary_logic(__u64 table, struct value c, struct value a, struct value b)
{
	__u64 needs_c = ones_if(is_nonzero((table ^ table >> 4) & 0x0f));
	__u64 needs_a = ones_if(is_nonzero((table ^ table >> 2) & 0x33));
	__u64 needs_b = ones_if(is_nonzero((table ^ table >> 1) & 0x55));

	return (struct value){
		blend(c.bits, apply_truth_table(table >> 4, a.bits, b.bits),
		      apply_truth_table(table, a.bits, b.bits)),
		(c.unknown & needs_c) | (a.unknown & needs_a) | (b.unknown & needs_b),
	};
}

/* Computes the word at @offset of the result. */
OUTLINE int execute_word(struct machine *m, const struct instruction *in, __u64 offset)
{
	struct value a, b, result;

	REQUIRE(m && in);
	a = get_word(m, in->at[A] + offset);
	b = get_word(m, in->at[B] + offset);
	if (in->form.operation == OP_VECTOR_LOGIC) {
		result.bits = apply_truth_table(in->form.variant, a.bits, b.bits);
		result.unknown = a.unknown | b.unknown;
	} else if (in->form.operation == OP_VECTOR_TERNARY) {
		result = ternary_logic(in->immediate, get_word(m, in->at[TO] + offset), a, b);
	} else {
		if (in->form.operation >= OP_VECTOR_SHIFT)
			a.unknown = 0;
		result = derived(compute_lanes(in, a.bits, b.bits), a.unknown | b.unknown);
		result.unknown &=
			lanes_nonzero(lanes_of(in->form.element_size), a.unknown | b.unknown);
	}
	put_word(m, RESULT_AT + offset, result);
	return GO_ON;
}

/* Replaces the result with a mask of its elements' top bits. */
OUTLINE int pack_signs(struct machine *m, __u64 size, __u64 element_size)
{
	__u64 signs = 0, unknown = 0, position = 0;

	REQUIRE(m);
	for (__u64 i = 0; i < VECTOR_SIZE && i < size; i += 8) {
		struct value word = get_word(m, RESULT_AT + i);

		signs |= lanes_signs(word.bits, element_size) << (position & 63);
		unknown |= origin_of(word.unknown) << (position & 56);
		position += 8 / element_size;
		OPAQUE(element_size);
	}
	put_word(m, RESULT_AT, (struct value){ signs, unknown });
	return GO_ON;
}

/* PTEST. */
OUTLINE int execute_vector_test(struct machine *m, const struct instruction *in)
{
	__u64 both = 0, only_b = 0, unknown = 0;

	REQUIRE(m && in);
	for (__u64 i = 0; i < VECTOR_SIZE && i < in->form.size; i += 8) {
		struct value a = get_word(m, in->at[A] + i), b = get_word(m, in->at[B] + i);

		both |= a.bits & b.bits;
		only_b |= ~a.bits & b.bits;
		unknown |= a.unknown | b.unknown;
	}
	set_test_flags(m, both, only_b, unknown);
	return GO_ON;
}

OUTLINE int execute_lanes(struct machine *m, struct instruction *in)
{
	REQUIRE(m && in);
	if (in->at[A] == in->at[B] && is_idiom(&in->form))
		in->at[A] = in->at[B] = ZERO_VECTOR_AT;
	FORGET();
	for (__u64 i = 0; i < VECTOR_SIZE && i < in->form.source_size; i += 8)
		execute_word(m, in, i);
	return GO_ON;
}
