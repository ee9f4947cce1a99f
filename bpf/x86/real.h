/*
 * Arithmetic on floating-point numbers, in integers. A result is cut towards zero, and notes
 * whether that lost anything; under any rounding mode the CPU gives either it or the next one up.
 */
#pragma once

#include "arithmetic.h"

enum real_kind {
	REAL_FINITE,
	REAL_INFINITE,
	REAL_NAN,
	REAL_DENORMAL
};

enum accuracy {
	EXACT,
	CUT,
	UNBOUNDED
};

INLINE __u64 fraction_bits(__u64 size)
{
	return 23 + size / 8 * 29;
}

INLINE __u64 exponent_bias(__u64 size)
{
	return 127 + size / 8 * 896;
}

/* Gives @real the value @magnitude * 2^@exponent. */
OUTLINE int set_magnitude(struct real *real, __u64 magnitude, __s64 exponent)
{
	__u64 shift = -bit_length(magnitude) & 63;

	REQUIRE(real);
	real->mantissa = magnitude << shift;
	real->exponent = exponent - shift;
	return GO_ON;
}

INLINE void unpack_real(__u64 bits, __u64 size, struct real *ret)
{
	__u64 point = fraction_bits(size) & 63, bias = exponent_bias(size);
	__u64 fraction = bits << 1 << (63 - point), exponent = bits >> point & (2 * bias + 1);

	ret->mantissa = (fraction >> 1 | 1ULL << 63) & ones_if(is_nonzero(exponent));
	ret->exponent = exponent - bias - 63;
	ret->negative = sign_bit(bits, size);
	ret->kind = (is_nonzero(exponent ^ (2 * bias + 1)) ^ 1) *
			    (REAL_INFINITE + is_nonzero(fraction)) |
		    ((is_nonzero(exponent) ^ 1) & is_nonzero(fraction)) * REAL_DENORMAL;
}

/* Gives the bits of `real_a`. */
OUTLINE __u64 pack_real(struct machine *m, __u64 size)
{
	__u64 point = fraction_bits(size) & 63, bias = exponent_bias(size), exponent, sign;

	REQUIRE(m);
	sign = m->real_a.negative << ((size * 8 - 1) & 63);
	exponent = m->real_a.exponent + 63 + bias;
	if (m->real_a.kind != REAL_FINITE || (m->real_a.mantissa && exponent - 1 >= 2 * bias))
		m->accuracy |= UNBOUNDED;
	if (!m->real_a.mantissa)
		return sign;
	m->accuracy |= is_nonzero(m->real_a.mantissa << 1 << point);
	return sign | (((exponent - 1) << point) + (m->real_a.mantissa >> (63 - point)));
}

/* Each of these does `real_a` = `real_a` OP `real_b`, for finite numbers. */
INLINE void add_reals(struct machine *m)
{
	struct real *a = &m->real_a, *b = &m->real_b;
	__u64 gap, aligned, lost, sum, opposite = a->negative ^ b->negative;

	if (!a->mantissa ||
	    (b->mantissa && (b->exponent > a->exponent ||
			     (b->exponent == a->exponent && b->mantissa > a->mantissa)))) {
		struct real larger = *b;

		*b = *a;
		*a = larger;
	}
	FORGET();
	gap = smaller(a->exponent - b->exponent, 62) + 1;
	aligned = b->mantissa >> gap;
	lost = is_nonzero(b->mantissa ^ aligned << gap);
	sum = (a->mantissa >> 1) + negate_if(opposite, aligned) - (opposite & lost);

	/* The sign of a zero that comes from opposite signs depends on the rounding mode. */
	m->accuracy |= lost | (opposite & (is_nonzero(sum) ^ 1)) * UNBOUNDED;
	set_magnitude(a, sum, a->exponent + 1);
}

INLINE void multiply_reals(struct machine *m)
{
	struct real *a = &m->real_a, *b = &m->real_b;

	m->accuracy |= is_nonzero(a->mantissa * b->mantissa);
	a->negative ^= b->negative;
	set_magnitude(a, multiply_high(a->mantissa, b->mantissa), a->exponent + b->exponent + 64);
}

INLINE void divide_reals(struct machine *m)
{
	struct real *a = &m->real_a, *b = &m->real_b;
	__u64 quotient;

	if (!b->mantissa) {
		m->accuracy |= UNBOUNDED;
		return;
	}
	quotient = divide_wide(a->mantissa >> 1, 0, b->mantissa);
	m->accuracy |= is_nonzero(quotient * b->mantissa);
	a->negative ^= b->negative;
	set_magnitude(a, quotient, a->exponent - b->exponent - 63);
}

/* Gives `real_a` as an integer of @size bytes. */
INLINE __u64 real_to_integer(struct machine *m, __u64 size, bool truncates)
{
	const struct real *real = &m->real_a;
	__u64 shift = -real->exponent, magnitude;

	if (real->kind == REAL_NAN || real->kind == REAL_INFINITE ||
	    real->exponent + 64 >= (__s64)size * 8)
		return 1ULL << ((size * 8 - 1) & 63);
	magnitude = shift < 64 ? real->mantissa >> shift : 0;
	if (!truncates && magnitude << (shift & 63) != real->mantissa)
		m->accuracy |= UNBOUNDED;
	return negate_if(real->negative, magnitude);
}
