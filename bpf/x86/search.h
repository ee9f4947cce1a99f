/* SSE4.2's PCMPISTRI and PCMPESTRI, which search the string `b` as the string `a` directs. */
#pragma once

#include "arithmetic.h"
#include "lanes.h"
#include "shuffle.h"

/* The fields of the immediate. */
#define SEARCH_WIDE 0x01
#define SEARCH_SIGNED 0x02
#define SEARCH_KIND(control) ((control) >> 2 & 3)
#define SEARCH_NEGATED 0x10
#define SEARCH_NEGATES_ONLY_VALID 0x20
#define SEARCH_LAST 0x40

enum search_kind {
	ANY_OF,
	IN_RANGES,
	EACH_EQUAL,
	SUBSTRING
};

INLINE __u64 character_size(const struct instruction *in)
{
	return 1 + (in->immediate & SEARCH_WIDE);
}

/* A bit for each character of the string at @at that compares so with the one at @other_at. */
OUTLINE __u64 match(struct machine *m, const struct instruction *in, __u64 at, __u64 other_at,
		    __u64 comparison)
{
	__u64 size, matches = 0;

	REQUIRE(m && in);
	size = character_size(in);
	comparison |= is_nonzero(in->immediate & SEARCH_SIGNED) * COMPARE_SIGNED;
	for (__u64 i = 0; i < 16; i += 8) {
		__u64 holds = lanes_compare(lanes_of(size), get_word(m, at + i).bits,
					    get_word(m, other_at + i).bits, comparison);

		matches |= lanes_signs(holds, size) << i / size;
	}
	return matches;
}

/* A bit for each character before the string's end. The variant is an explicit length's size. */
INLINE __u64 valid_characters(struct machine *m, const struct instruction *in, enum operand operand)
{
	__u64 limit = 16 / character_size(in), length;

	if (in->form.variant) {
		length = sign_extend(get_word(m, operand == A ? RAX : RDX).bits, in->form.variant);
		length = negate_if(length >> 63, length);
	} else {
		length = trailing_zeros(
			match(m, in, in->at[operand], ZERO_VECTOR_AT, COMPARE_EQUAL));
	}
	return (1ULL << smaller(length, limit)) - 1;
}

/* Takes account of character @index of `a`. */
static long search_next(__u32 index, struct loop *loop)
{
	struct machine *m = loop->m;
	const struct instruction *in = &m->current;
	struct search *search = &m->search;
	__u64 size = character_size(in), kind = SEARCH_KIND(in->immediate), matches;
	__u64 bound = index & 1 ? COMPARE_LESS_OR_EQUAL : COMPARE_NOT | COMPARE_LESS;

	broadcast(m, BROADCAST_AT, 16, in->at[A] + index * size, size);
	matches = search->valid &
		  match(m, in, in->at[B], BROADCAST_AT, kind == IN_RANGES ? bound : COMPARE_EQUAL);
	if (kind == ANY_OF)
		search->found |= matches;
	else if (kind == SUBSTRING)
		search->found &= (matches | ~search->all) >> (index & 15);
	else if (index & 1)
		search->found |= matches & search->previous;
	search->previous = matches;
	return 0;
}

INLINE __u64 search_shadow(struct machine *m, const struct instruction *in)
{
	__u64 unknown = get_word(m, RAX).unknown | get_word(m, RDX).unknown;

	unknown &= ones_if(is_nonzero(in->form.variant));
	for (__u64 i = 0; i < 16; i += 8)
		unknown |= get_word(m, in->at[A] + i).unknown | get_word(m, in->at[B] + i).unknown;
	return unknown;
}

/* @in is `current`. */
OUTLINE int execute_search(struct machine *m, const struct instruction *in)
{
	__u64 control, all, valid_a, valid_b, found, index, unknown;

	REQUIRE(m && in);
	control = in->immediate;
	all = 0xffff >> (control & SEARCH_WIDE) * 8;
	valid_a = valid_characters(m, in, A);
	valid_b = valid_characters(m, in, B);
	if (SEARCH_KIND(control) == EACH_EQUAL) {
		found = match(m, in, in->at[A], in->at[B], COMPARE_EQUAL) & valid_a & valid_b;
		found |= all & ~(valid_a | valid_b);
	} else {
		m->search = (struct search){ all, valid_b,
					     SEARCH_KIND(control) == SUBSTRING ? all : 0 };
		REPEAT(count_ones(valid_a), search_next, m);
		found = m->search.found;
	}
	if (control & SEARCH_NEGATED)
		found ^= control & SEARCH_NEGATES_ONLY_VALID ? valid_b : all;

	index = control & SEARCH_LAST && found ? bit_length(found) - 1
					       : trailing_zeros(found | ~all);
	unknown = search_shadow(m, in);
	put_register(m, RCX, 4, derived(index, unknown));
	set_flags(m, ALL_FLAGS,
		  is_nonzero(found) * FLAG_CARRY | is_nonzero(valid_b ^ all) * FLAG_ZERO |
			  is_nonzero(valid_a ^ all) * FLAG_SIGN | (found & 1) * FLAG_OVERFLOW,
		  unknown);
	return GO_ON;
}
