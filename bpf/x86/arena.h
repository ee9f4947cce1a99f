/*
 * The arena holds all that an operand can name: registers, temporaries and copies of the thread's
 * memory. So an operand is an offset, and an operation need not ask what kind it is.
 *
 * It is made of slots. Each is a line of bytes, followed by their shadow. A shadow byte is zero if
 * its byte is known; otherwise it says, in ORIGIN_* bits, why not.
 */
#pragma once

#define LINE_SIZE 256
#define SHADOW LINE_SIZE
#define SLOT_SIZE (2 * LINE_SIZE)
#define N_SLOTS 256
#define ARENA_SIZE (N_SLOTS * SLOT_SIZE)

#define VECTOR_SIZE 64
#define N_VECTORS 32

#define GENERAL_AT(number) ((number)*8)
#define MASK_AT(number) (128 + (number)*8)
#define VECTOR_AT(number) ((1 + (number) / 4) * SLOT_SIZE + (number) % 4 * VECTOR_SIZE)

enum {
	RAX = GENERAL_AT(0),
	RCX = GENERAL_AT(1),
	RDX = GENERAL_AT(2),
	RBX = GENERAL_AT(3),
	RSP = GENERAL_AT(4),
	RBP = GENERAL_AT(5),
	RSI = GENERAL_AT(6),
	RDI = GENERAL_AT(7),
	AH = RAX + 1,

	ZERO_AT = MASK_AT(8),
	ONE_AT = ZERO_AT + 8,
	SINK_AT = ONE_AT + 8,
	IMMEDIATE_AT = SINK_AT + 8,
	FS_BASE_AT = IMMEDIATE_AT + 8,
	GS_BASE_AT = FS_BASE_AT + 8,
	KEY_RIGHTS_AT = GS_BASE_AT + 8, /* PKRU, in the kernel's windows. */
	NOWHERE = KEY_RIGHTS_AT + 8,	/* A register number that does not exist. */

	/* Temporaries of a vector's size. */
	RESULT_AT = VECTOR_AT(N_VECTORS),
	BROADCAST_AT = VECTOR_AT(N_VECTORS + 1),
	ZERO_VECTOR_AT = VECTOR_AT(N_VECTORS + 2),

	/* One for each enum access, to join an operand that lies across two lines. */
	JOINED_AT = VECTOR_AT(N_VECTORS + 4),

	FIRST_LINE = JOINED_AT / SLOT_SIZE + 1,
};

enum origin {
	ORIGIN_HIDDEN_REGISTER = 1 << 0, /* A vector or mask register, as the window found it. */
	ORIGIN_OPAQUE = 1 << 1,		 /* An instruction whose values are not modelled. */
	ORIGIN_FLOAT = 1 << 2,		 /* Floating point, which hangs on the hidden MXCSR. */
	ORIGIN_UNDEFINED = 1 << 3,	 /* A flag or result that differs between CPUs. */
	ORIGIN_ENVIRONMENT = 1 << 4,	 /* The clock, or a segment base that may be stale. */
	ORIGIN_INTERRUPT = 1 << 5,	 /* Kernel memory that our own interrupt has changed. */
};
