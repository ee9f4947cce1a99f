/*
 * Scalar floating point. The rounding mode and the treatment of denormals are in MXCSR, which BPF
 * cannot see. So a result is known only if it is the same in every mode: if it is exact, and no
 * denormal is involved.
 */
#pragma once

#include "arithmetic.h"

enum real_kind {
	REAL_FINITE,
	REAL_INFINITE,
	REAL_NAN,
	REAL_DENORMAL
};

INLINE __u64 fraction_bits(__u64 size)
{
	return 23 + size / 8 * 29;
}

INLINE __u64 exponent_bias(__u64 size)
{
	return 127 + size / 8 * 896;
}

INLINE struct real make_real(__u64 negative, __u64 mantissa, __s64 exponent)
{
	__u64 zeros = trailing_zeros(mantissa) & 63;

	return (struct real){ mantissa >> zeros, exponent + zeros, negative, REAL_FINITE };
}

OUTLINE int unpack_real(__u64 bits, __u64 size, struct real *ret)
{
	__u64 point = fraction_bits(size) & 63, bias = exponent_bias(size);
	__u64 fraction = bits & ((1ULL << point) - 1), exponent = bits >> point & (2 * bias + 1);

	REQUIRE(ret);
	*ret = make_real(sign_bit(bits, size), fraction | is_nonzero(exponent) << point,
			 exponent - bias - point);
	if (exponent == 2 * bias + 1)
		ret->kind = fraction ? REAL_NAN : REAL_INFINITE;
	else if (!exponent && fraction)
		ret->kind = REAL_DENORMAL;
	return GO_ON;
}

/* Writes the result's first element: @real if that can be held exactly, and else unknown. */
OUTLINE int put_real(struct machine *m, const struct real *real, __u64 size)
{
	__u64 point = fraction_bits(size) & 63, bias = exponent_bias(size), length, exponent;
	struct value value = unknown_from(ORIGIN_FLOAT);

	REQUIRE(m && real);
	length = bit_length(real->mantissa);
	exponent = real->exponent + length - 1 + bias;
	if (real->kind == REAL_FINITE && !length)
		value = known(0);
	else if (real->kind == REAL_FINITE && length <= point + 1 && exponent - 1 < 2 * bias)
		value = known(((exponent - 1) << point) + (real->mantissa << (point + 1 - length)));
	value.bits |= real->negative << ((size * 8 - 1) & 63);
	put(m, RESULT_AT, size, value);
	return GO_ON;
}

INLINE bool fits_shifted(const struct real *real, __s64 exponent)
{
	__u64 gap = real->exponent - exponent;

	return gap < 62 && !(real->mantissa >> (62 - gap));
}

/* The signed mantissa for a smaller exponent. */
INLINE __u64 shifted(const struct real *real, __s64 exponent)
{
	return negate_if(real->negative, real->mantissa << (real->exponent - exponent));
}

/* These leave their result in @a, and return whether it is exact. */
OUTLINE int add_reals(struct real *a, const struct real *b)
{
	__s64 exponent;
	__u64 sum;

	REQUIRE(a && b);
	/* The sign of a zero that comes from opposite signs depends on the rounding mode. */
	if (!b->mantissa)
		return a->mantissa || a->negative == b->negative;
	if (!a->mantissa) {
		*a = *b;
		return true;
	}
	exponent = a->exponent < b->exponent ? a->exponent : b->exponent;
	if (!fits_shifted(a, exponent) || !fits_shifted(b, exponent))
		return false;
	sum = shifted(a, exponent) + shifted(b, exponent);
	*a = make_real(sum >> 63, negate_if(sum >> 63, sum), exponent);
	return sum != 0;
}

INLINE bool compute_real(const struct form *form, struct real *a, struct real *b)
{
	if (a->kind != REAL_FINITE || b->kind != REAL_FINITE)
		return false;
	if (form->operation == OP_FLOAT_ADD) {
		b->negative ^= form->variant;
		return add_reals(a, b);
	}
	a->negative ^= b->negative;
	if (form->operation == OP_FLOAT_MULTIPLY) {
		if (multiply_high(a->mantissa, b->mantissa))
			return false;
		a->mantissa *= b->mantissa;
		a->exponent += b->exponent;
		return true;
	}
	if (!b->mantissa || a->mantissa % b->mantissa)
		return false;
	a->mantissa /= b->mantissa;
	a->exponent -= b->exponent;
	return true;
}

/* An integer that is ordered as the number is, with both zeros the same. */
INLINE __s64 ordinal(__u64 bits, __u64 size)
{
	return negate_if(sign_bit(bits, size), bits & size_mask(size) >> 1);
}

/* The flags that UCOMISD gives for @a and @b. */
INLINE __u64 order(__u64 a, __u64 b, __u64 size, bool unordered)
{
	if (unordered)
		return FLAG_ZERO | FLAG_PARITY | FLAG_CARRY;
	if (ordinal(a, size) == ordinal(b, size))
		return FLAG_ZERO;
	return ordinal(a, size) < ordinal(b, size) ? FLAG_CARRY : 0;
}

INLINE struct value real_to_integer(const struct real *real, __u64 size, bool truncates)
{
	const struct value out_of_range = known(1ULL << ((size * 8 - 1) & 63));
	__u64 magnitude;

	if (real->kind == REAL_NAN || real->kind == REAL_INFINITE)
		return out_of_range;
	if (!real->mantissa)
		return known(0);
	if (real->exponent < 0 && !truncates)
		return unknown_from(ORIGIN_FLOAT);
	if (real->exponent + (__s64)bit_length(real->mantissa) >= (__s64)size * 8)
		return out_of_range;
	magnitude = real->exponent >= 0 ? real->mantissa << (real->exponent & 63)
					: real->mantissa >> smaller(-real->exponent, 63);
	return known(negate_if(real->negative, magnitude));
}

/* The conversions, which read only `b`. */
OUTLINE int execute_conversion(struct machine *m, const struct instruction *in)
{
	struct real real = { 0 };
	struct value b;
	__u64 size;

	REQUIRE(m && in);
	b = get_b(m, in);
	size = in->form.operation == OP_FLOAT_TO_INTEGER ? in->form.size : in->form.element_size;
	if (b.unknown) {
		put(m, RESULT_AT, size, derived(0, b.unknown));
		return GO_ON;
	}
	if (in->form.operation == OP_FLOAT_FROM_INTEGER) {
		b.bits = sign_extend(b.bits, in->form.source_size);
		real = make_real(b.bits >> 63, negate_if(b.bits >> 63, b.bits), 0);
	} else {
		unpack_real(b.bits, in->form.source_size, &real);
	}
	if (in->form.operation != OP_FLOAT_TO_INTEGER)
		return put_real(m, &real, size);
	put_word(m, RESULT_AT, real_to_integer(&real, size, in->form.variant));
	return GO_ON;
}

/* Leaves its result at RESULT_AT, or in the flags. */
OUTLINE int execute_float(struct machine *m, const struct instruction *in)
{
	__u64 size, unknown, flags;
	struct value a, b;

	REQUIRE(m && in);
	if (in->form.classes[TO] == CLASS_VECTOR) {
		put_word(m, RESULT_AT, get_word(m, in->at[A]));
		put_word(m, RESULT_AT + 8, get_word(m, in->at[A] + 8));
	}
	if (in->form.operation > OP_FLOAT_COMPARE && in->form.operation < OP_FLOAT_ADD)
		return execute_conversion(m, in);

	size = in->form.element_size;
	a = get(m, in->at[A], size);
	b = get(m, in->at[B], size);
	unpack_real(a.bits, size, &m->real_a);
	unpack_real(b.bits, size, &m->real_b);
	unknown = a.unknown | b.unknown;
	if (!unknown && (m->real_a.kind == REAL_DENORMAL || m->real_b.kind == REAL_DENORMAL))
		unknown = ORIGIN_FLOAT;
	flags = order(a.bits, b.bits, size,
		      m->real_a.kind == REAL_NAN || m->real_b.kind == REAL_NAN);

	if (in->form.operation == OP_FLOAT_COMPARE)
		set_flags(m, ALL_FLAGS, flags, unknown);
	else if (unknown)
		put(m, RESULT_AT, size, derived(0, unknown));
	else if (in->form.operation == OP_FLOAT_MINIMUM)
		put(m, RESULT_AT, size, flags == (in->form.variant ? 0 : FLAG_CARRY) ? a : b);
	else if (compute_real(&in->form, &m->real_a, &m->real_b))
		put_real(m, &m->real_a, size);
	else
		put(m, RESULT_AT, size, unknown_from(ORIGIN_FLOAT));
	return GO_ON;
}
