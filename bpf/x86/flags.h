/* The status flags. Each is known or not, on its own. */
#pragma once

#include "machine.h"

#define EFLAGS_DIRECTION_BIT 10

/* For each value of the five flags, whether that flag is set. */
#define IF_OVERFLOW 0xaaaaaaaaU
#define IF_CARRY 0xccccccccU
#define IF_SIGN 0xf0f0f0f0U
#define IF_ZERO 0xff00ff00U
#define IF_PARITY 0xffff0000U

#define CONDITION_AND_OPPOSITE(truth, needs) \
	{ truth, needs }, \
	{ \
		~(truth), needs \
	}

#define CONDITION_EQUAL 4

/* By condition code. */
static const struct condition {
	__u32 truth;
	__u32 needs;
} conditions[16] = {
	CONDITION_AND_OPPOSITE(IF_OVERFLOW, FLAG_OVERFLOW),
	CONDITION_AND_OPPOSITE(IF_CARRY, FLAG_CARRY),
	CONDITION_AND_OPPOSITE(IF_ZERO, FLAG_ZERO),
	CONDITION_AND_OPPOSITE(IF_CARRY | IF_ZERO, FLAG_CARRY | FLAG_ZERO),
	CONDITION_AND_OPPOSITE(IF_SIGN, FLAG_SIGN),
	CONDITION_AND_OPPOSITE(IF_PARITY, FLAG_PARITY),
	CONDITION_AND_OPPOSITE(IF_SIGN ^ IF_OVERFLOW, FLAG_SIGN | FLAG_OVERFLOW),
	CONDITION_AND_OPPOSITE((IF_SIGN ^ IF_OVERFLOW) | IF_ZERO,
			       FLAG_SIGN | FLAG_OVERFLOW | FLAG_ZERO),
};

/* From the layout of the EFLAGS register to that of enum flag. */
INLINE __u64 flags_from_eflags(__u64 eflags)
{
	return (eflags >> 11 & 1) * FLAG_OVERFLOW | (eflags & 1) * FLAG_CARRY |
	       (eflags >> 7 & 1) * FLAG_SIGN | (eflags >> 6 & 1) * FLAG_ZERO |
	       (eflags >> 2 & 1) * FLAG_PARITY;
}

INLINE __u64 parity_flag(__u64 byte)
{
	return (0x9669 >> ((byte ^ byte >> 4) & 15) & 1) * FLAG_PARITY;
}

INLINE __u64 get_flags(const struct machine *m)
{
	return m->flags | parity_flag(m->parity);
}

/* The shadow of a value that depends on @flags. */
INLINE __u64 flags_shadow(const struct machine *m, __u64 flags)
{
	return m->flags_origin * is_nonzero(m->unknown_flags & flags);
}

/* 1 or 0. */
INLINE struct value get_flag(const struct machine *m, __u64 flag)
{
	return (struct value){ is_nonzero(m->flags & flag), flags_shadow(m, flag) };
}

/* 1 or 0. */
INLINE struct value test_condition(const struct machine *m, __u64 code)
{
	const struct condition *condition = &ELEMENT(conditions, code);
	__u64 flags = UNLIKELY(condition->needs == FLAG_PARITY) ? get_flags(m) : m->flags;
	struct value holds = known((__u64)condition->truth >> (flags & ALL_FLAGS) & 1);

	if (UNLIKELY(m->unknown_flags & condition->needs))
		holds.unknown = m->flags_origin;
	return holds;
}

/* Sign and zero, of a result that has been shifted to the top of its word. */
INLINE __u64 sign_and_zero(__u64 top)
{
	return (top >> 63) * FLAG_SIGN | (is_nonzero(top) ^ 1) * FLAG_ZERO;
}

/* Sign, zero and parity. */
INLINE __u64 result_flags(__u64 result, __u64 size)
{
	return sign_and_zero(result << spare_bits(size)) | parity_flag(result);
}

/* Sets the flags in @written. They are unknown if their inputs' shadow, @unknown, is not zero. */
INLINE void set_flags(struct machine *m, __u64 written, __u64 flags, __u64 unknown)
{
	__u64 kept_origin = flags_shadow(m, ~written);

	m->flags = blend(written & ~FLAG_PARITY, flags, m->flags);
	m->parity = blend(ones_if(written / FLAG_PARITY & 1), ~flags / FLAG_PARITY & 1, m->parity);
	m->unknown_flags = blend(written, ones_if(is_nonzero(unknown)), m->unknown_flags);
	m->flags_origin = kept_origin | origin_of(unknown);
}

/* For flags that the manuals leave undefined. */
INLINE void forget_flags(struct machine *m, __u64 flags)
{
	m->unknown_flags |= flags;
	m->flags_origin |= ORIGIN_UNDEFINED * is_nonzero(flags);
}

/*
 * The overflow and carry flags of a + b, or of a - b if @subtract is all ones. The three words
 * have been shifted to the top.
 */
INLINE __u64 overflow_and_carry(__u64 a, __u64 b, __u64 result, __u64 subtract)
{
	__u64 carries = ((a ^ subtract) & b) | (((a ^ subtract) | b) & ~(result ^ subtract));

	return (carries ^ carries >> 1) >> 62;
}
