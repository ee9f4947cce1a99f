/*
 * The string instructions. With a REP prefix one step does at most STRING_STEP bytes, and leaves
 * `ip` where it was until the count runs out, as the CPU does when it is interrupted.
 */
#pragma once

#include "basic.h"

#define STRING_STEP 32

/* How many elements this step can move at once, of the @count that are left. */
INLINE __u64 string_step_length(struct machine *m, const struct instruction *in, __u64 count)
{
	__u64 bytes = STRING_STEP;

	if (m->backward || in->form.operation > OP_STORE_STRING)
		return 1;
	/* An overlapping copy reads what it has just written. */
	if (in->form.operation == OP_COPY_STRING)
		bytes = smaller(bytes, get_word(m, RDI).bits - get_word(m, RSI).bits);
	return smaller(count, bytes / in->form.size ?: 1);
}

/* Locates @size bytes at the register at @pointer, and moves that past them. */
OUTLINE __u64 advance(struct machine *m, __u64 pointer, __u64 size, __u64 access)
{
	struct value address;
	__u64 at;

	REQUIRE(m);
	address = get_word(m, pointer);
	if (address.unknown)
		return refuse(m, end_unknown(m, END_UNKNOWN_ADDRESS, address.unknown));
	at = locate(m, address.bits, size, bounded(access, 1));
	put_word(m, pointer, known(address.bits + (m->backward ? -size : size)));
	return at;
}

INLINE void fill_string(struct machine *m, __u64 at, __u64 bytes, __u64 element_size)
{
	struct value value = get(m, RAX, element_size);
	__u64 repeat = ~0ULL / size_mask(element_size);

	for (__u64 i = 0; i < STRING_STEP; i += 8)
		put_word(m, RESULT_AT + i,
			 (struct value){ value.bits * repeat, value.unknown * repeat });
	arena_copy(m, at, RESULT_AT, bytes);
}

INLINE int string_step(struct machine *m, const struct instruction *in, __u64 bytes)
{
	__u64 operation = in->form.operation, size = in->form.size, source = RAX, target;

	if (operation != OP_STORE_STRING && operation != OP_SCAN_STRING) {
		source = advance(m, RSI, bytes, ACCESS_READ);
		if (!source)
			return m->end;
	}
	if (operation == OP_LOAD_STRING) {
		put_register(m, RAX, size, get_word(m, source));
		return GO_ON;
	}

	/* Copied now, since a second read might be joined in the same place. */
	put_word(m, SINK_AT, get_word(m, source));
	target = advance(m, RDI, bytes, operation <= OP_STORE_STRING ? ACCESS_WRITE : ACCESS_READ);
	if (!target)
		return m->end;
	if (operation == OP_COPY_STRING)
		arena_copy(m, target, source, bytes);
	else if (operation == OP_STORE_STRING)
		fill_string(m, target, bytes, size);
	else
		add(m, get_word(m, SINK_AT), get_word(m, target), 0, size, 1);
	return GO_ON;
}

OUTLINE int execute_string(struct machine *m, const struct instruction *in)
{
	struct value count, equal;
	__u64 length;
	int end;

	REQUIRE(m && in);
	if (!(in->prefixes & (PREFIX_REP | PREFIX_REPNE)))
		return string_step(m, in, in->form.size);
	if (in->prefixes & PREFIX_REPNE && in->form.operation < OP_COMPARE_STRING)
		return END_UNSUPPORTED;

	count = get_word(m, RCX);
	if (count.unknown)
		return end_unknown(m, END_UNKNOWN_OPERAND, count.unknown);
	if (!count.bits)
		return GO_ON;
	length = string_step_length(m, in, count.bits);
	end = string_step(m, in, length * in->form.size);
	if (end)
		return end;
	put_word(m, RCX, known(count.bits - length));

	if (in->form.operation >= OP_COMPARE_STRING) {
		equal = get_flag(m, FLAG_ZERO);
		if (equal.unknown)
			return end_unknown(m, END_UNKNOWN_OPERAND, equal.unknown);
		if (equal.bits != is_nonzero(in->prefixes & PREFIX_REP))
			return GO_ON;
	}
	if (count.bits > length)
		m->ip = in->address;
	return GO_ON;
}
