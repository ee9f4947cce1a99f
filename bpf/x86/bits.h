/* Instructions on single bits and bit fields: BT, the scans and counts, BMI1 and BMI2. */
#pragma once

#include "address.h"
#include "flags.h"
#include "machine.h"
#include "window/memory.h"

#define CRC32C_POLYNOMIAL 0x82f63b78

INLINE __u64 change_bit(enum bit_change change, __u64 value, __u64 bit)
{
	switch (change) {
	case BIT_SET:
		return value | bit;
	case BIT_CLEAR:
		return value & ~bit;
	case BIT_FLIP:
		return value ^ bit;
	default:
		return value;
	}
}

/* With the bit's number in a register, the memory operand is the start of a string of bits. */
OUTLINE int locate_bit(struct machine *m, struct instruction *in)
{
	struct value number, address;
	__u64 size, at;

	REQUIRE(m && in);
	size = in->form.size;
	number = get_b(m, in);
	address = address_sum(m, in);
	address.bits += ((__s64)sign_extend(number.bits, size) >> 3) & -size;
	address.unknown |= number.unknown;
	address = apply_prefixes(m, in->prefixes, address);
	if (address.unknown)
		return end_unknown(m, END_UNKNOWN_ADDRESS, address.unknown);
	at = locate(m, address.bits, size, bounded(in->form.access, 1));
	if (!at)
		return m->end;
	in->at[bounded(in->form.memory_operands[0], 3)] = at;
	in->at[A] = at;
	return GO_ON;
}

OUTLINE int execute_bit_test(struct machine *m, struct instruction *in)
{
	struct value value, number;
	__u64 bit;

	REQUIRE(m && in);
	if (in->form.displacement_scale && !in->form.memory_size) {
		int end = locate_bit(m, in);

		if (end)
			return end;
	}
	value = get_a(m, in);
	number = get(m, in->at[B], 1);
	bit = 1ULL << (number.bits & (in->form.size * 8 - 1) & 63);
	value.unknown |= number.unknown * EVERY_BYTE;
	set_flags(m, FLAG_CARRY, is_nonzero(value.bits & bit) * FLAG_CARRY,
		  value.unknown >> (number.bits & (in->form.size * 8 - 1) & 56) & 0xff);
	forget_flags(m, FLAG_OVERFLOW | FLAG_SIGN | FLAG_PARITY);
	value.bits = change_bit(in->form.variant, value.bits, bit);
	put_result(m, in, value);
	return GO_ON;
}

/* PDEP if @deposits is 1, and else PEXT. */
OUTLINE __u64 gather_bits(__u64 value, __u64 mask, __u64 deposits)
{
	__u64 result = 0, deposit = ones_if(deposits);

	for (__u64 i = 0; i < 64 && mask; i++) {
		__u64 sparse = mask & -mask, dense = 1ULL << i;

		result |= blend(deposit, sparse, dense) *
			  is_nonzero(value & blend(deposit, dense, sparse));
		mask ^= sparse;
	}
	return result;
}

OUTLINE __u64 crc32c(__u64 crc, __u64 data, __u64 size)
{
	crc = (__u32)crc ^ data;
	for (__u64 i = 0; i < 8 && i < size; i++)
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (CRC32C_POLYNOMIAL & ones_if(crc & 1));
	return crc;
}

INLINE __u64 low_bits(__u64 value, __u64 count)
{
	return count < 64 ? value & ((1ULL << count) - 1) : value;
}

/* What a bit instruction gives. The sign and zero flags follow `flagged`. */
struct bit_result {
	__u64 bits;
	__u64 flagged;
	__u64 carry;
	__u64 undefined_flags;
};

INLINE struct bit_result bmi_result(__u64 bits, __u64 carry)
{
	return (struct bit_result){ bits, bits, carry, FLAG_PARITY };
}

INLINE struct bit_result count_result(__u64 count, __u64 source)
{
	return (struct bit_result){ count, count, !source, ALL_FLAGS & ~(FLAG_ZERO | FLAG_CARRY) };
}

INLINE struct bit_result compute_bits(const struct form *form, __u64 a, __u64 b)
{
	__u64 width = form->size * 8, low_byte = b & 0xff, field;

	switch (form->operation) {
	case OP_SCAN_FORWARD:
		return (struct bit_result){ trailing_zeros(b), b, 0, ALL_FLAGS & ~FLAG_ZERO };
	case OP_SCAN_REVERSE:
		return (struct bit_result){ bit_length(b) - 1, b, 0, ALL_FLAGS & ~FLAG_ZERO };
	case OP_TRAILING_ZEROS:
		return count_result(smaller(trailing_zeros(b), width), b);
	case OP_LEADING_ZEROS:
		return count_result(width - bit_length(b), b);
	case OP_COUNT_ONES:
		return (struct bit_result){ count_ones(b), is_nonzero(b), 0, 0 };
	case OP_AND_NOT:
		return bmi_result(~a & b, 0);
	case OP_LOWEST_BIT:
		return bmi_result(b & -b, is_nonzero(b));
	case OP_MASK_TO_LOWEST_BIT:
		return bmi_result(b ^ (b - 1), !b);
	case OP_CLEAR_LOWEST_BIT:
		return bmi_result(b & (b - 1), !b);
	case OP_ZERO_HIGH_BITS:
		return bmi_result(low_bits(a, low_byte), low_byte >= width);
	case OP_EXTRACT_FIELD:
		field = low_byte < 64 ? low_bits(a >> low_byte, b >> 8 & 0xff) : 0;
		return (struct bit_result){ field, field, 0, FLAG_SIGN | FLAG_PARITY };
	case OP_CRC32:
		return (struct bit_result){ .bits = crc32c(a, b, form->source_size) };
	default:
		return (struct bit_result){
			.bits = gather_bits(a, b, form->operation == OP_DEPOSIT_BITS),
		};
	}
}

OUTLINE int execute_bits(struct machine *m, const struct instruction *in)
{
	struct bit_result result;
	struct value a, b;
	__u64 unknown;

	REQUIRE(m && in);
	a = get_a(m, in);
	b = get_b(m, in);
	unknown = b.unknown | (in->form.operation >= OP_AND_NOT ? a.unknown : 0);
	result = compute_bits(&in->form, a.bits, b.bits);
	set_flags(m, in->form.flags_written,
		  sign_and_zero(result.flagged << spare_bits(in->form.size)) |
			  result.carry * FLAG_CARRY,
		  unknown);
	forget_flags(m, result.undefined_flags);

	/*
	 * A scan that finds no bit leaves its operand as it was, which Linux relies on. CPUs differ
	 * on whether a 32-bit register then loses its upper half.
	 */
	if (in->form.operation > OP_SCAN_REVERSE || (b.bits && !unknown))
		put_result(m, in, derived(result.bits, unknown));
	else if (unknown)
		put(m, in->at[TO], in->form.written_size, derived(0, unknown));
	else if (in->form.size == 4 && get(m, in->at[TO] + 4, 4).bits)
		put(m, in->at[TO] + 4, 4, unknown_from(ORIGIN_UNDEFINED));
	return GO_ON;
}
