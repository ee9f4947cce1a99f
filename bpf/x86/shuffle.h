/* Vector instructions that move elements about. They leave their result at RESULT_AT. */
#pragma once

#include "machine.h"

/* Most shuffles stay within each 16 bytes of a vector. */
#define BLOCK 16

/* Repeats the @element_size bytes at @from over @size bytes at @to. */
OUTLINE int broadcast(struct machine *m, __u64 to, __u64 size, __u64 from, __u64 element_size)
{
	__u64 word_size = smaller(element_size, 8), repeat = ~0ULL / size_mask(word_size);

	REQUIRE(m);
	for (__u64 i = 0; i < VECTOR_SIZE && i < size; i += 8) {
		struct value word = get(m, from + (i & (element_size - 1)), word_size);

		put_word(m, to + i, (struct value){ word.bits * repeat, word.unknown * repeat });
	}
	return GO_ON;
}

/* The offset of the element that an insertion or extraction names, in a vector of @size bytes. */
INLINE __u64 chosen_element(const struct instruction *in, __u64 size)
{
	__u64 index = in->form.variant == FROM_IMMEDIATE ? in->immediate : in->form.variant;

	return index * in->form.element_size & (size - 1);
}

/* Where the result's element at @offset comes from. */
INLINE __u64 shuffle_source(struct machine *m, const struct instruction *in, __u64 offset)
{
	__u64 size = in->form.element_size, variant = in->form.variant;
	__u64 within = offset % BLOCK, index = within / size, control = in->immediate & 0xff;
	__u64 a = in->at[A] + offset - within, b = in->at[B] + offset - within, position;

	switch (in->form.operation) {
	case OP_MOVE_HIGH_TO_LOW:
		return (index ? a : b) + 8;
	case OP_UNPACK:
		return (index & 1 ? b : a) + variant * 8 + index / 2 * size;
	case OP_SHUFFLE:
		if ((index & 4) != variant)
			return b + within;
		return b + (variant + (control >> (index & 3) * 2 & 3)) * size;
	case OP_SHUFFLE_TWO:
		position = size == 4 ? control >> (index & 3) * 2 & 3
				     : control >> (offset / 8 & 7) & 1;
		return (within < 8 ? a : b) + position * size;
	case OP_SHUFFLE_BYTES:
		control = *cell(m, b + within);
		return control & 0x80 ? ZERO_VECTOR_AT : a + control % BLOCK;
	case OP_PERMUTE_WORDS:
		return in->at[B] + (offset & 32) + (control >> (offset / 4 & 6) & 3) * 8;
	case OP_ALIGN_BYTES:
		position = within + control;
		if (position >= 2 * BLOCK)
			return ZERO_VECTOR_AT;
		return (position < BLOCK ? b : a) + position % BLOCK;
	default:
		position = variant ? within + control : within - control;
		return position < BLOCK ? b + position : ZERO_VECTOR_AT;
	}
}

OUTLINE int shuffle_element(struct machine *m, const struct instruction *in, __u64 index)
{
	struct value value;
	__u64 size;

	REQUIRE(m && in);
	size = in->form.element_size;
	if (in->form.operation == OP_WIDEN) {
		__u64 narrow = in->form.variant / 2;

		value = get(m, in->at[B] + index * narrow, narrow);
		if (in->form.variant & 1)
			value = derived(sign_extend(value.bits, narrow), value.unknown);
	} else {
		value = get_word(m, shuffle_source(m, in, index * size));
	}
	if (in->form.operation == OP_SHUFFLE_BYTES)
		value.unknown |= get_word(m, in->at[B] + index).unknown;

	/* What this writes beyond the element, the next one replaces. */
	put_word(m, RESULT_AT + index * size, value);
	return GO_ON;
}

static long shuffle_next(__u32 index, struct loop *loop)
{
	shuffle_element(loop->m, &loop->m->current, index);
	return 0;
}

/* @in is `current`. */
OUTLINE int execute_shuffle(struct machine *m, const struct instruction *in)
{
	__u64 size, element_size;

	REQUIRE(m && in);
	size = in->form.size;
	element_size = in->form.element_size;
	switch (in->form.operation) {
	case OP_BROADCAST:
		return broadcast(m, RESULT_AT, size, in->at[B], element_size);
	case OP_INSERT:
		arena_copy(m, RESULT_AT, in->at[A], size);
		return arena_copy(m, RESULT_AT + chosen_element(in, size), in->at[B], element_size);
	case OP_EXTRACT:
		put_word(m, RESULT_AT, known(0));
		return arena_copy(m, RESULT_AT,
				  in->at[B] + chosen_element(in, in->form.source_size),
				  element_size);
	default:
		REPEAT(size / element_size, shuffle_next, m);
		return GO_ON;
	}
}
