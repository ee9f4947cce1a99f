/* Integer arithmetic beyond plain addition: carries, multiplication and division. */
#pragma once

#include "basic.h"

#define UNDEFINED_BY_MULTIPLY (FLAG_SIGN | FLAG_ZERO | FLAG_PARITY)

/* A number of twice the operand size. */
struct wide {
	__u64 low, high;
};

INLINE int execute_increment(struct machine *m, const struct instruction *in)
{
	struct value carry = get_flag(m, FLAG_CARRY);

	put_result(m, in, add(m, get_a(m, in), known(1), 0, in->form.size, in->form.variant));
	set_flags(m, FLAG_CARRY, carry.bits * FLAG_CARRY, carry.unknown);
	return GO_ON;
}

INLINE int execute_add_with_carry(struct machine *m, const struct instruction *in)
{
	struct value a = get_a(m, in), b = get_b(m, in), carry = get_flag(m, FLAG_CARRY);

	/* Subtracting a register from itself leaves only the borrow. */
	if (in->form.variant && in->at[A] == in->at[B])
		a = b = known(0);
	b.unknown |= carry.unknown;
	put_result(m, in, add(m, a, b, carry.bits, in->form.size, in->form.variant));
	return GO_ON;
}

/* ADCX and ADOX. */
INLINE int execute_add_chained(struct machine *m, const struct instruction *in)
{
	struct value a = get_a(m, in), b = get_b(m, in), carry = get_flag(m, in->form.variant);
	__u64 sum = a.bits + b.bits + carry.bits, unknown = a.unknown | b.unknown | carry.unknown;
	__u64 carries = (a.bits & b.bits) | ((a.bits | b.bits) & ~sum);

	put_result(m, in, derived(sum, unknown));
	set_flags(m, in->form.variant, ones_if(sign_bit(carries, in->form.size)), unknown);
	return GO_ON;
}

INLINE struct wide multiply(__u64 a, __u64 b, __u64 size, bool is_signed)
{
	__u64 high;

	if (is_signed) {
		a = sign_extend(a, size);
		b = sign_extend(b, size);
	}
	if (size < 8)
		return (struct wide){ a * b, a * b >> size * 8 };
	high = multiply_high(a, b);
	if (is_signed)
		high -= (ones_if(a >> 63) & b) + (ones_if(b >> 63) & a);
	return (struct wide){ a * b, high };
}

INLINE void set_multiply_flags(struct machine *m, struct wide product, __u64 size, bool is_signed,
			       __u64 unknown)
{
	__u64 extension = ones_if(is_signed & sign_bit(product.low, size));

	set_flags(m, ALL_FLAGS, ones_if(is_nonzero((product.high ^ extension) & size_mask(size))),
		  unknown);
	forget_flags(m, UNDEFINED_BY_MULTIPLY);
}

/* Where MUL and DIV keep the upper half. */
INLINE __u64 high_half_at(__u64 size)
{
	return size == 1 ? AH : RDX;
}

OUTLINE int execute_multiply(struct machine *m, const struct instruction *in)
{
	struct value a, b;
	struct wide product;

	REQUIRE(m && in);
	a = get_a(m, in);
	b = get_b(m, in);
	product = multiply(a.bits, b.bits, in->form.size, true);
	put_result(m, in, derived(product.low, a.unknown | b.unknown));
	set_multiply_flags(m, product, in->form.size, true, a.unknown | b.unknown);
	return GO_ON;
}

/* MUL, the IMUL with one operand, and MULX. */
OUTLINE int execute_multiply_wide(struct machine *m, const struct instruction *in)
{
	bool flagless;
	struct value a, b;
	struct wide product;
	__u64 size;

	REQUIRE(m && in);
	flagless = in->form.operation == OP_MULTIPLY_FLAGLESS;
	size = in->form.size;
	a = get(m, flagless ? RDX : RAX, size);
	b = get_b(m, in);
	b.unknown |= a.unknown;
	product = multiply(a.bits, b.bits, size, in->form.variant);
	put_register(m, flagless ? in->at[A] : RAX, size, derived(product.low, b.unknown));
	put_register(m, flagless ? in->at[TO] : high_half_at(size), size,
		     derived(product.high, b.unknown));
	if (!flagless)
		set_multiply_flags(m, product, size, in->form.variant, b.unknown);
	return GO_ON;
}

/* One 32-bit digit of (@high * 2^32 + @digit) / @divisor, whose top bit is set: Knuth's step D3. */
INLINE __u64 quotient_digit(__u64 high, __u64 digit, __u64 divisor)
{
	__u64 top = divisor >> 32, guess = high / top, rest = high - guess * top;

	for (int i = 0; i < 2 && !(rest >> 32); i++) {
		if (!(guess >> 32) && guess * (__u32)divisor <= (rest << 32 | digit))
			break;
		guess--;
		rest += top;
	}
	return guess;
}

/* @high must be below @divisor, so that the quotient fits. */
OUTLINE __u64 divide_wide(__u64 high, __u64 low, __u64 divisor)
{
	__u64 shift, upper;

	if (!high)
		return low / divisor;
	shift = (64 - bit_length(divisor)) & 63;
	divisor <<= shift;
	high = high << shift | low >> 1 >> (63 - shift);
	low <<= shift;
	upper = quotient_digit(high, low >> 32, divisor);
	high = (high << 32 | low >> 32) - upper * divisor;
	return upper << 32 | quotient_digit(high, (__u32)low, divisor);
}

INLINE __u64 negate_if(__u64 negative, __u64 value)
{
	return (value ^ ones_if(negative)) + negative;
}

OUTLINE int execute_divide(struct machine *m, const struct instruction *in)
{
	__u64 size, is_signed, negative, opposite, magnitude, quotient;
	struct value low, high, divisor;

	REQUIRE(m && in);
	size = in->form.size;
	is_signed = in->form.variant & 1;
	low = get(m, RAX, size);
	high = get(m, high_half_at(size), size);
	divisor = get_b(m, in);
	if (low.unknown | high.unknown | divisor.unknown)
		return end_unknown(m, END_UNKNOWN_OPERAND,
				   low.unknown | high.unknown | divisor.unknown);

	negative = is_signed & sign_bit(high.bits, size);
	opposite = is_signed & sign_bit(high.bits ^ divisor.bits, size);
	magnitude = negate_if(negative ^ opposite, divisor.bits) & size_mask(size);
	high.bits = (negate_if(negative, high.bits) - (negative & is_nonzero(low.bits))) &
		    size_mask(size);
	low.bits = negate_if(negative, low.bits) & size_mask(size);
	if (high.bits >= magnitude)
		return END_TRAP;

	quotient = size == 8 ? divide_wide(high.bits, low.bits, magnitude)
			     : (high.bits << size * 8 | low.bits) / magnitude;
	if (is_signed && quotient > size_mask(size) / 2 + opposite)
		return END_TRAP;
	put_register(m, RAX, size, known(negate_if(opposite, quotient)));
	put_register(m, high_half_at(size), size,
		     known(negate_if(negative, low.bits - quotient * magnitude)));
	forget_flags(m, ALL_FLAGS);
	return GO_ON;
}

OUTLINE int execute_arithmetic(struct machine *m, const struct instruction *in)
{
	struct value a;

	REQUIRE(m && in);
	a = get_a(m, in);
	switch (in->form.operation) {
	case OP_INCREMENT:
		return execute_increment(m, in);
	case OP_ADD_WITH_CARRY:
		return execute_add_with_carry(m, in);
	case OP_ADD_CHAINED:
		return execute_add_chained(m, in);
	case OP_NEGATE:
		put_result(m, in, add(m, known(0), a, 0, in->form.size, 1));
		return GO_ON;
	case OP_NOT:
		put_result(m, in, (struct value){ ~a.bits, a.unknown });
		return GO_ON;
	case OP_MULTIPLY:
		return execute_multiply(m, in);
	case OP_DIVIDE:
		return execute_divide(m, in);
	default:
		return execute_multiply_wide(m, in);
	}
}
