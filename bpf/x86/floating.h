/*
 * Scalar floating point. The rounding mode and the treatment of denormals are in MXCSR, which BPF
 * cannot see, so a result is known only in the upper bytes that are the same in every mode.
 *
 * A number whose low bytes are unknown thus stands for a range. Every operation here is monotonic
 * in each operand while signs stay the same, so what holds at the ranges' ends holds between them.
 */
#pragma once

#include "real.h"

/* A mask of the highest byte of @word that is not zero, and of all below it. */
INLINE __u64 bytes_up_to(__u64 word)
{
	for (int shift = 1; shift < 64; shift *= 2)
		word |= word >> shift;
	return (word & EVERY_BYTE) * 0xff;
}

/* An integer that is ordered as the number is, with both zeros the same. */
INLINE __s64 ordinal(__u64 bits, __u64 size)
{
	return negate_if(sign_bit(bits, size), bits & size_mask(size) >> 1);
}

/* The flags that UCOMISD gives for @a and @b. */
INLINE __u64 order(const struct machine *m, __u64 a, __u64 b, __u64 size)
{
	if (m->real_a.kind == REAL_NAN || m->real_b.kind == REAL_NAN)
		return FLAG_ZERO | FLAG_PARITY | FLAG_CARRY;
	if (ordinal(a, size) == ordinal(b, size))
		return FLAG_ZERO;
	return ordinal(a, size) < ordinal(b, size) ? FLAG_CARRY : 0;
}

INLINE bool compares(const struct form *form)
{
	return form->operation == OP_FLOAT_COMPARE || form->operation == OP_FLOAT_MINIMUM;
}

/* The conversions read only `b`. */
INLINE bool converts(const struct form *form)
{
	return form->operation > OP_FLOAT_COMPARE && form->operation < OP_FLOAT_ADD;
}

/* Does the operation on two numbers, and sets `accuracy`. A comparison gives flags. */
OUTLINE __u64 evaluate(struct machine *m, const struct instruction *in, __u64 a, __u64 b)
{
	__u64 size;

	REQUIRE(m && in);
	size = in->form.source_size;
	m->accuracy = EXACT;
	if (in->form.operation == OP_FLOAT_FROM_INTEGER) {
		b = sign_extend(b, size);
		m->real_a = (struct real){ .negative = b >> 63 };
		set_magnitude(&m->real_a, negate_if(b >> 63, b), 0);
		return pack_real(m, in->form.element_size);
	}

	unpack_real(a, size, &m->real_a);
	unpack_real(b, size, &m->real_b);
	FORGET();
	if (m->real_a.kind == REAL_DENORMAL || m->real_b.kind == REAL_DENORMAL)
		m->accuracy = UNBOUNDED;
	if (compares(&in->form))
		return order(m, a, b, size);
	if (in->form.operation == OP_FLOAT_TO_INTEGER)
		return real_to_integer(m, in->form.size, in->form.variant);

	m->real_a.kind |= m->real_b.kind;
	m->real_b.negative ^= in->form.variant;
	FORGET();
	if (in->form.operation == OP_FLOAT_ADD)
		add_reals(m);
	else if (in->form.operation == OP_FLOAT_MULTIPLY)
		multiply_reals(m);
	else if (in->form.operation == OP_FLOAT_DIVIDE)
		divide_reals(m);
	return pack_real(m, in->form.element_size);
}

/* Whether the range's sign is known, and its exponent not that of zero, infinity or a NaN. */
INLINE bool is_ordinary_range(struct value value, __u64 size)
{
	__u64 range = bytes_up_to(value.unknown), point = fraction_bits(size) & 63;
	__u64 highest = 2 * exponent_bias(size) + 1;

	return !range || (!sign_bit(range, size) && (value.bits & ~range) >> point & highest &&
			  ((value.bits | range) >> point & highest) != highest);
}

/* Sets up `ranges`. Returns 0, or the operands' shadow if too little is known of them. */
OUTLINE __u64 find_ranges(struct machine *m, const struct instruction *in)
{
	struct value a, b;
	__u64 size;

	REQUIRE(m && in);
	size = in->form.source_size;
	b = get(m, in->at[B], size);
	a = get(m, converts(&in->form) ? in->at[B] : in->at[A], size);
	m->ranges =
		(struct ranges){ a.bits, b.bits, bytes_up_to(a.unknown), bytes_up_to(b.unknown) };
	if (in->form.operation != OP_FLOAT_FROM_INTEGER && is_ordinary_range(a, size) &&
	    is_ordinary_range(b, size))
		return 0;
	return a.unknown | b.unknown;
}

/* Evaluates at each end of the ranges. The result's `unknown` has the bits that varied. */
INLINE struct value evaluate_ranges(struct machine *m, const struct instruction *in)
{
	const struct ranges *ranges = &m->ranges;
	__u64 all = ~0ULL, any = 0;

#pragma GCC unroll 1
	for (__u64 end = 0; end < 4; end++) {
		__u64 result, next;

		if ((end & 1 && !ranges->a_span) || (end & 2 && !ranges->b_span))
			continue;
		result = evaluate(m, in, blend(ranges->a_span, -(end & 1), ranges->a),
				  blend(ranges->b_span, -(end >> 1), ranges->b));
		if (m->accuracy & UNBOUNDED)
			return (struct value){ 0, ~0ULL };
		next = result + m->accuracy;
		all &= result & next;
		any |= result | next;
	}
	return (struct value){ all, all ^ any };
}

/* Leaves its result at RESULT_AT, or in the flags. */
OUTLINE int execute_float(struct machine *m, const struct instruction *in)
{
	struct value result;
	__u64 unknown;

	REQUIRE(m && in);
	unknown = find_ranges(m, in);
	if (unknown) {
		result = derived(0, unknown);
	} else {
		result = evaluate_ranges(m, in);
		result.unknown = bytes_up_to(result.unknown) & ORIGIN_FLOAT * EVERY_BYTE;
	}

	if (in->form.operation == OP_FLOAT_COMPARE) {
		set_flags(m, ALL_FLAGS, result.bits, result.unknown);
		/* Ranges that overlap leave only their order in doubt. */
		if (!(result.unknown >> 8))
			m->unknown_flags &= FLAG_ZERO | FLAG_CARRY;
	} else if (in->form.operation == OP_FLOAT_TO_INTEGER) {
		put_word(m, RESULT_AT, derived(result.bits, result.unknown));
	} else {
		if (in->form.operation == OP_FLOAT_MINIMUM) {
			bool keeps_a = result.bits == (in->form.variant ? 0 : FLAG_CARRY);

			unknown = derived(0, result.unknown).unknown;
			result = get_word(m, keeps_a ? in->at[A] : in->at[B]);
			result.unknown |= unknown;
		}
		arena_copy(m, RESULT_AT, in->at[A], 16);
		put(m, RESULT_AT, in->form.element_size, result);
	}
	return GO_ON;
}
