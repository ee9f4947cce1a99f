/* Shifts and rotations. */
#pragma once

#include "flags.h"

struct shifted {
	__u64 bits;
	__u64 carry;
	__u64 overflow; /* Defined only for a count of 1. */
};

/* @fill's top bits come in at the bottom. @count is 1 to 63. */
INLINE struct shifted shift_left(__u64 value, __u64 fill, __u64 count, __u64 size)
{
	__u64 bits = value << count | fill << spare_bits(size) >> (64 - count);
	__u64 carry = sign_bit(value << (count - 1), size);

	return (struct shifted){ bits, carry, sign_bit(bits, size) ^ carry };
}

/* @fill's low bits come in at the top. @count is 1 to the width. */
INLINE struct shifted shift_right(__u64 value, __u64 fill, __u64 count, __u64 size)
{
	__u64 bits = value >> count | fill << ((size * 8 - count) & 63);

	return (struct shifted){ bits, value >> (count - 1) & 1, sign_bit(bits ^ value, size) };
}

INLINE struct shifted rotate(__u64 value, __u64 count, __u64 size, bool left)
{
	__u64 width = size * 8, by = (left ? count : -count) & (width - 1);
	__u64 bits = value << by | value >> (-by & (width - 1));
	__u64 top = sign_bit(bits, size);

	if (left)
		return (struct shifted){ bits, bits & 1, top ^ (bits & 1) };
	return (struct shifted){ bits, top, top ^ sign_bit(bits << 1, size) };
}

/* @other is the second operand of a double shift, or the carry flag to rotate through. */
INLINE struct shifted shift(enum operation operation, __u64 value, __u64 other, __u64 count,
			    __u64 size)
{
	__u64 extended = sign_extend(value, size);

	switch (operation) {
	case OP_SHIFT_LEFT:
	case OP_SHIFT_DOUBLE_LEFT:
		return shift_left(value, other, count, size);
	case OP_SHIFT_RIGHT:
	case OP_SHIFT_DOUBLE_RIGHT:
		return shift_right(value, other, count, size);
	case OP_SHIFT_SIGNED:
		return (struct shifted){ (__s64)extended >> count, extended >> (count - 1) & 1, 0 };
	case OP_ROTATE_CARRY_LEFT:
		return shift_left(value, other << (size * 8 - 1) | value >> 1, count, size);
	case OP_ROTATE_CARRY_RIGHT:
		return shift_right(value, other | value << 1, count, size);
	default:
		return rotate(value, count, size, operation == OP_ROTATE_LEFT);
	}
}

OUTLINE int set_shift_flags(struct machine *m, __u64 written, __u64 flags, __u64 unknown,
			    __u64 undefined)
{
	REQUIRE(m);
	set_flags(m, written, flags, unknown);
	forget_flags(m, written & undefined);
	return GO_ON;
}

OUTLINE int execute_shift(struct machine *m, const struct instruction *in)
{
	struct value value, other = known(0), count;
	__u64 operation, size, unknown, flags, undefined;
	struct shifted result;

	REQUIRE(m && in);
	operation = in->form.operation;
	size = in->form.size;
	value = get_a(m, in);
	count = get(m, in->at[B], 1);
	count.bits &= 31 | (size & 8) << 2;
	if (operation >= OP_ROTATE_CARRY_LEFT) {
		other = get_flag(m, FLAG_CARRY);
	} else if (operation >= OP_SHIFT_DOUBLE_LEFT) {
		other = value;
		value = get(m, in->at[TO], size);
	}
	if (!(count.bits | count.unknown)) {
		put_result(m, in, value);
		return GO_ON;
	}

	unknown = value.unknown | other.unknown | count.unknown;
	undefined = is_nonzero(count.bits - 1) * FLAG_OVERFLOW;
	if (count.bits >= size * 8) {
		undefined |= FLAG_CARRY;
		if (operation >= OP_SHIFT_DOUBLE_LEFT)
			unknown |= ORIGIN_UNDEFINED;
	}
	result = shift(operation, value.bits, other.bits, count.bits ?: 1, size);
	put_result(m, in, derived(result.bits, unknown));
	flags = result_flags(result.bits, size) | result.carry * FLAG_CARRY |
		result.overflow * FLAG_OVERFLOW;
	if (!in->form.flags_written)
		return GO_ON;
	return set_shift_flags(m, in->form.flags_written, flags, unknown, undefined);
}
