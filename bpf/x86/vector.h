/*
 * What all vector instructions share: registers that start out unknown, alignment, masking, and the
 * writing of results. An instruction whose values are not modelled also runs here.
 */
#pragma once

#include "floating.h"
#include "lanes.h"
#include "search.h"
#include "shuffle.h"

/* Fills the vector at @at with @word, from the offset @from on. */
INLINE void fill_vector(struct machine *m, __u64 at, __u64 from, struct value word)
{
	__u8 *bytes = cell(m, at);

#pragma GCC unroll 8
	for (__u64 i = 0; i < VECTOR_SIZE; i += 8) {
		if (i < from)
			continue;
		WORD(bytes + i) = word.bits;
		WORD(bytes + i + SHADOW) = word.unknown;
	}
}

/* Most windows use few vector registers, so each is marked unknown only when it is first named. */
INLINE void wake_vector(struct machine *m, const struct instruction *in, enum operand operand)
{
	__u64 at = in->at[operand];
	__u32 bit = 1U << (((at / SLOT_SIZE - 1) * 4 + at % SLOT_SIZE / VECTOR_SIZE) & 31);

	if (in->form.classes[operand] != CLASS_VECTOR || m->live_vectors & bit)
		return;
	m->live_vectors |= bit;
	for (__u64 i = 0; i < VECTOR_SIZE; i += 8)
		WORD(cell(m, at) + SHADOW + i) = ORIGIN_HIDDEN_REGISTER * EVERY_BYTE;
}

/* VZEROUPPER and VZEROALL. A register that has not been named yet stays wholly unknown. */
OUTLINE int zero_upper(struct machine *m, __u64 kept_size)
{
	__u64 live;

	REQUIRE(m);
	live = m->live_vectors & 0xffff;
	for (int i = 0; i < 16 && live; i++, live &= live - 1) {
		__u64 at = VECTOR_AT(trailing_zeros(live));

		arena_copy(m, at + kept_size, ZERO_VECTOR_AT, VECTOR_SIZE - kept_size);
	}
	return GO_ON;
}

/* Puts the old value or zero in each element of the result that the mask leaves out. */
static long mask_next_word(__u32 index, struct loop *loop)
{
	struct machine *m = loop->m;
	const struct instruction *in = &m->current;
	__u64 size = in->form.element_size, offset = index * 8ULL, selected = 0;
	struct value mask = get_word(m, MASK_AT(in->mask)), word = get_word(m, RESULT_AT + offset);
	bool zeroing = in->zeroing || in->form.classes[TO] == CLASS_MASK;
	struct value old = get_word(m, zeroing ? ZERO_VECTOR_AT : in->at[TO] + offset);

	for (__u64 byte = 0; byte < 8; byte++)
		selected |= (mask.bits >> ((offset + byte) / size & 63) & 1) * 0xff << byte * 8;
	word.bits = blend(selected, word.bits, old.bits);
	word.unknown = blend(selected, word.unknown, old.unknown) |
		       (mask.unknown >> (offset / size & 56) & 0xff) * EVERY_BYTE;
	put_word(m, RESULT_AT + offset, word);
	return 0;
}

/* Writes the vector at @from to the destination. */
OUTLINE int write_vector(struct machine *m, const struct instruction *in, __u64 from)
{
	REQUIRE(m && in);
	arena_copy(m, in->at[TO], from, in->form.written_size);
	if (in->form.traits & TRAIT_ZEROES_UPPER)
		fill_vector(m, in->at[TO], in->form.written_size, known(0));
	return GO_ON;
}

/* Writes the result to the destination, of whatever kind. @in is `current`. */
OUTLINE int write_result(struct machine *m, const struct instruction *in)
{
	bool to_mask;

	REQUIRE(m && in);
	to_mask = in->form.classes[TO] == CLASS_MASK;
	if (in->mask && in->form.operation != OP_OPAQUE)
		REPEAT((to_mask ? in->form.source_size : in->form.size) / 8, mask_next_word, m);
	if (in->form.classes[TO] == CLASS_VECTOR || in->form.classes[TO] == CLASS_MEMORY)
		return write_vector(m, in, RESULT_AT);
	if (in->form.operation >= OP_VECTOR_COMPARE && in->form.operation <= OP_VECTOR_SIGNS)
		pack_signs(m, in->form.source_size, in->form.element_size);
	put_result(m, in, get_word(m, RESULT_AT));
	return GO_ON;
}

/* Moves @source_size bytes, and zeroes the rest. */
INLINE void move_to_result(struct machine *m, const struct instruction *in)
{
	put_word(m, RESULT_AT, known(0));
	put_word(m, RESULT_AT + 8, known(0));
	arena_copy(m, RESULT_AT, in->at[B], in->form.source_size);
}

INLINE void execute_opaque(struct machine *m, const struct instruction *in)
{
	struct value value =
		unknown_from(in->form.traits & TRAIT_FLOAT ? ORIGIN_FLOAT : ORIGIN_OPAQUE);

	fill_vector(m, RESULT_AT, 0, value);
	set_flags(m, in->form.flags_written, 0, value.unknown);
}

/* Runs what is more than a plain copy. @in is `current`, whose operands it may redirect. */
INLINE int compute_vector(struct machine *m, struct instruction *in)
{
	__u64 operation = in->form.operation;

	if (in->form.traits & TRAIT_BROADCAST && operation != OP_OPAQUE) {
		broadcast(m, BROADCAST_AT, VECTOR_SIZE, in->at[B], in->form.memory_size);
		in->at[B] = BROADCAST_AT;
	}

	if (operation == OP_OPAQUE)
		execute_opaque(m, in);
	else if (operation == OP_VECTOR_MOVE)
		move_to_result(m, in);
	else if (operation == OP_ZERO_UPPER)
		return zero_upper(m, in->form.variant);
	else if (operation < OP_VECTOR_TEST)
		execute_lanes(m, in);
	else if (operation == OP_VECTOR_TEST)
		return execute_vector_test(m, in);
	else if (operation == OP_SEARCH)
		return execute_search(m, in);
	else if (operation < OP_FLOAT_COMPARE)
		execute_shuffle(m, in);
	else
		execute_float(m, in);
	return write_result(m, in);
}

OUTLINE int execute_vector(struct machine *m, const struct instruction *in)
{
	REQUIRE(m && in);
	if (in->form.traits & TRAIT_ALIGNED && m->operand_address & (in->form.memory_size - 1))
		return END_TRAP;
	wake_vector(m, in, TO);
	wake_vector(m, in, A);
	wake_vector(m, in, B);
	FORGET();

	if (in->form.operation == OP_VECTOR_MOVE && in->form.source_size >= BLOCK && !in->mask)
		return write_vector(m, in, in->at[B]);
	m->current = *in;
	return compute_vector(m, &m->current);
}
