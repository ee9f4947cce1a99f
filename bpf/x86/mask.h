/* AVX-512's instructions on mask registers. KMOV is a plain move. */
#pragma once

#include "flags.h"

/* Applies a function of two bits, whose @table is indexed by a's bit * 2 + b's. */
INLINE __u64 apply_truth_table(__u64 table, __u64 a, __u64 b)
{
	return blend(a, blend(b, ones_if(table >> 3 & 1), ones_if(table >> 2 & 1)),
		     blend(b, ones_if(table >> 1 & 1), ones_if(table & 1)));
}

/* Whether that function gives a constant when both operands are the same, as XOR does. */
INLINE bool cancels_itself(__u64 table)
{
	return (table & 1) == (table >> 3 & 1);
}

/* KTEST, KORTEST and PTEST set one flag if each of these is zero. */
INLINE void set_test_flags(struct machine *m, __u64 for_zero, __u64 for_carry, __u64 unknown)
{
	set_flags(m, ALL_FLAGS,
		  (is_nonzero(for_zero) ^ 1) * FLAG_ZERO | (is_nonzero(for_carry) ^ 1) * FLAG_CARRY,
		  unknown);
}

OUTLINE int execute_mask(struct machine *m, const struct instruction *in)
{
	__u64 size, variant, count, unknown, bits;
	struct value a, b;

	REQUIRE(m && in);
	size = in->form.size;
	variant = in->form.variant;
	count = in->immediate & 0xff;
	a = get(m, in->at[A], size);
	b = get(m, in->at[B], size);
	unknown = a.unknown | b.unknown;
	switch (in->form.operation) {
	case OP_MASK_LOGIC:
		bits = apply_truth_table(variant, a.bits, b.bits);
		if (in->at[A] == in->at[B] && cancels_itself(variant))
			unknown = 0;
		break;
	case OP_MASK_ADD:
		bits = a.bits + b.bits;
		break;
	case OP_MASK_SHIFT:
		bits = count >= 64 ? 0 : variant ? b.bits >> count : b.bits << count;
		unknown = b.unknown;
		break;
	case OP_MASK_UNPACK:
		bits = a.bits << (size * 4 & 63) | (b.bits & size_mask(size / 2));
		break;
	default:
		if (variant)
			set_test_flags(m, a.bits | b.bits, (a.bits | b.bits) ^ size_mask(size),
				       unknown);
		else
			set_test_flags(m, a.bits & b.bits, ~a.bits & b.bits, unknown);
		return GO_ON;
	}
	put_result(m, in, derived(bits, unknown));
	return GO_ON;
}
