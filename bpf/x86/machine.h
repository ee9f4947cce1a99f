/* The state of one window, and access to its operands and flags. */
#pragma once

#include "arena.h"
#include "calibration.h"
#include "form.h"
#include "record.h"
#include "window/page.h"
#include "window/window_end.h"
#include "window/word.h"

#define MAX_PAGES 128
#define N_DECODED 512

struct instruction {
	__u64 address;
	__u64 immediate; /* Sign-extended. */
	__u64 displacement;
	__u32 at[4]; /* By enum operand. */
	__u8 base, index, scale_shift;
	__u8 length;
	__u8 prefixes;
	__u8 mask; /* The number of the mask register, or 0. */
	__u8 zeroing;
	struct form form;
};

struct line {
	/* By enum access: `last_byte` once that access has been allowed, and until then 0. */
	__u64 allowed[3];
	__u64 last_byte;
};

_Static_assert(PAGE_WRITABLE == PAGE_READABLE << ACCESS_WRITE &&
		       PAGE_EXECUTABLE == PAGE_READABLE << ACCESS_FETCH,
	       "an access selects its bit");

struct page {
	__u64 number;
	__u64 entry;
};

/* Tables by hash, which spare most searches. They are cleared for each window. */
struct hints {
	__u8 lines[1024]; /* The slot of the newest such line, or 0. */
	__u8 pages[512];  /* One more than the index of the newest such page, or 0. */
	__u64 frames[32]; /* A bit for each frame. */
};

/* An access that lies across two lines. */
struct split {
	__u32 first_at, second_at;
	__u16 first_size, size;
};

/* A floating-point number: mantissa * 2^exponent. The mantissa is 0 or has its top bit set. */
struct real {
	__u64 mantissa;
	__s64 exponent;
	__u64 negative;
	__u64 kind;
};

/* Two floating-point operands. A span masks the bits that are not known. */
struct ranges {
	__u64 a, b, a_span, b_span;
};

/* A string search in progress, with a bit for each character. */
struct search {
	__u64 all, valid, found, previous;
};

/* What only a window of the kernel's code has. See kernel_mode.h and kernel_memory.h. */
struct kernel_state {
	struct address_range stack; /* Where the stack pointer may be, the end included. */
	struct address_range thunks[N_THUNK_RANGES];
	struct address_range text;
	__u64 timestamp; /* The time stamp counter when the code goes on, or 0 if not known. */
	__u64 rsp_before_thunk;
	__u32 n_before_thunk;	    /* The count of branches, with the one into the thunk. */
	__u32 saved_registers_size; /* Of the user registers that are saved above `stack`. */
	__u32 system_flags;
	__u32 is_in_thunk;
	struct address_range disturbed[16]; /* By enum disturbed. */
};

_Static_assert(N_DISTURBED <= 16, "each needs its range");

struct machine {
	__u64 ip; /* While an instruction runs, the address of the next. */
	__u64 operand_address;
	__u64 code_half; /* The upper bits of its addresses: 0, or all ones in the kernel. */
	__u32 budget;	 /* Instructions that are left. */
	__u32 n_branches;
	__u32 n_calls; /* Calls in this window that have not returned. */
	__u32 n_decoded;
	__u32 n_lines;
	__u32 n_pages;
	__u32 live_vectors; /* The registers whose shadow has been set up. */
	__u8 flags;	    /* A set of enum flag, without parity. */
	__u8 parity;	    /* The byte whose parity is the parity flag. */
	__u8 unknown_flags;
	__u8 flags_origin;
	__u8 backward; /* The direction flag. */
	__u8 missing_features;
	__u8 address_bits; /* Of the user half of the address space: 47 or 56. */
	__u8 end;
	__u8 end_origin; /* Of the unknown value that ended the window. */
	__u8 moves_segment_base;
	struct split pending_store; /* Its size is 0 unless one is waiting in JOINED_AT. */

	__u64 host;		    /* For host_page() and host_read(). */
	struct instruction current; /* For the bodies of loops, which get no arguments. */
	struct search search;
	struct ranges ranges;
	__u64 accuracy;
	struct real real_a, real_b; /* Here because BPF's stack is small. */

	struct kernel_state kernel;

	struct hints hints;
	__u16 decoded_hints[4096]; /* By hash: perhaps an index in `decoded`. */
	struct page pages[MAX_PAGES];
	struct line lines[N_SLOTS];
	struct instruction decoded[N_DECODED] __attribute__((aligned(64)));

	/* The spare slots let the verifier see that any masked offset is safe. */
	__u8 arena[ARENA_SIZE + 2 * SLOT_SIZE];

	struct sample_record record;
	struct branch branches[WINDOW_INSTRUCTIONS_MAX];
};

/* Up to eight bytes and their shadow. */
struct value {
	__u64 bits;
	__u64 unknown;
};

INLINE struct value known(__u64 bits)
{
	return (struct value){ bits, 0 };
}

INLINE struct value unknown_from(__u64 origin)
{
	return (struct value){ 0, origin * EVERY_BYTE };
}

INLINE __u64 origin_of(__u64 unknown)
{
	unknown |= unknown >> 32;
	unknown |= unknown >> 16;
	return (unknown | unknown >> 8) & 0xff;
}

/* A result of which every byte depends on every byte of the inputs, whose shadows are @unknown. */
INLINE struct value derived(__u64 bits, __u64 unknown)
{
	return (struct value){ bits, origin_of(unknown) * EVERY_BYTE };
}

INLINE __u8 *cell(struct machine *m, __u64 at)
{
	return &m->arena[bounded(at, ARENA_SIZE - 1)];
}

INLINE struct value get_word(struct machine *m, __u64 at)
{
	const __u8 *bytes = cell(m, at);

	return (struct value){ WORD(bytes), WORD(bytes + SHADOW) };
}

INLINE void put_word(struct machine *m, __u64 at, struct value value)
{
	__u8 *bytes = cell(m, at);

	WORD(bytes) = value.bits;
	WORD(bytes + SHADOW) = value.unknown;
}

INLINE struct value masked(struct value value, __u64 mask)
{
	return (struct value){ value.bits & mask, value.unknown & mask };
}

INLINE struct value get(struct machine *m, __u64 at, __u64 size)
{
	return masked(get_word(m, at), size_mask(size));
}

/* Replaces the bytes under @mask. */
INLINE void put_masked(struct machine *m, __u64 at, __u64 mask, struct value value)
{
	__u8 *bytes = cell(m, at);

	WORD(bytes) = blend(mask, value.bits, WORD(bytes));
	WORD(bytes + SHADOW) = blend(mask, value.unknown, WORD(bytes + SHADOW));
}

INLINE void put(struct machine *m, __u64 at, __u64 size, struct value value)
{
	put_masked(m, at, size_mask(size), value);
}

/* Writes a general register as x86 does: a 32-bit value clears the upper half. */
INLINE void put_register(struct machine *m, __u64 at, __u64 size, struct value value)
{
	put(m, at, size + (size & 4), masked(value, size_mask(size)));
}

INLINE struct value get_a(struct machine *m, const struct instruction *in)
{
	return get(m, in->at[A], in->form.size);
}

INLINE struct value get_b(struct machine *m, const struct instruction *in)
{
	return get(m, in->at[B], in->form.source_size);
}

INLINE void put_result(struct machine *m, const struct instruction *in, struct value value)
{
	put(m, in->at[TO], in->form.written_size, masked(value, size_mask(in->form.size)));
}

/* Ends the window because of a value whose shadow is @unknown. */
INLINE int end_unknown(struct machine *m, enum window_end end, __u64 unknown)
{
	m->end_origin = origin_of(unknown);
	return end;
}

/* Copies up to VECTOR_SIZE bytes with their shadow, from the lowest up. */
OUTLINE int arena_copy(struct machine *m, __u64 to, __u64 from, __u64 size)
{
	__u64 done = 0;

	REQUIRE(m);
	for (; done < VECTOR_SIZE && done + 8 <= size; done += 8)
		put_word(m, to + done, get_word(m, from + done));
	if (done < size)
		put(m, to + done, size - done, get_word(m, from + done));
	return GO_ON;
}
