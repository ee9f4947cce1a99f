/* Arithmetic on 64-bit words, mostly what BPF has no instruction for. Sizes are in bytes. */
#pragma once

#include "portable.h"

#define EVERY_BYTE 0x0101010101010101ULL

/* How many bits of a word a value of 1 to 8 bytes leaves free. */
INLINE __u64 spare_bits(__u64 size)
{
	return -(size * 8) & 63;
}

INLINE __u64 size_mask(__u64 size)
{
	return ~0ULL >> spare_bits(size);
}

INLINE __u64 sign_extend(__u64 value, __u64 size)
{
	return (__s64)(value << spare_bits(size)) >> spare_bits(size);
}

INLINE __u64 sign_bit(__u64 value, __u64 size)
{
	return value << spare_bits(size) >> 63;
}

/* 1 or 0. A comparison would be a branch, which the CPU mispredicts and the verifier follows. */
INLINE __u64 is_nonzero(__u64 value)
{
	__u64 negated = -value;

	OPAQUE(negated);
	return (value | negated) >> 63;
}

/* All ones if @bit is 1, and 0 if it is 0. */
INLINE __u64 ones_if(__u64 bit)
{
	OPAQUE(bit);
	return -bit;
}

/* The bits of @chosen where @mask is set, and elsewhere those of @other. */
INLINE __u64 blend(__u64 mask, __u64 chosen, __u64 other)
{
	return other ^ ((chosen ^ other) & mask);
}

INLINE __u64 smaller(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

INLINE __u64 count_ones(__u64 value)
{
	value -= value >> 1 & 0x55 * EVERY_BYTE;
	value = (value & 0x33 * EVERY_BYTE) + (value >> 2 & 0x33 * EVERY_BYTE);
	return ((value + (value >> 4)) & 0x0f * EVERY_BYTE) * EVERY_BYTE >> 56;
}

/* 64 for 0. */
INLINE __u64 trailing_zeros(__u64 value)
{
	__u64 below = value - 1;

	OPAQUE(below);
	return count_ones(~value & below);
}

/* The position of the highest set bit, plus one. */
INLINE __u64 bit_length(__u64 value)
{
	for (int shift = 1; shift < 64; shift *= 2)
		value |= value >> shift;
	return count_ones(value);
}

/* The upper half of the unsigned product. */
INLINE __u64 multiply_high(__u64 a, __u64 b)
{
	__u64 a_low = (__u32)a, a_high = a >> 32, b_low = (__u32)b, b_high = b >> 32;
	__u64 middle = a_high * b_low + (a_low * b_low >> 32);

	return a_high * b_high + (middle >> 32) + ((a_low * b_high + (__u32)middle) >> 32);
}
