/*
 * The decoder's tables, which generator/ derives from Zydis at build time.
 *
 * A form is what an opcode means under one choice of prefixes and ModRM byte. It names an operation
 * on up to three operands, `to = a OP b`. Where the instruction has two, `to` and `a` are the same;
 * where it has one, all three are. `to` is a sink if the instruction does not write its operand.
 */
#pragma once

#include <linux/types.h>

/* Grouped by the file that executes them. */
enum operation {
	/* interpreter.h runs these without a call. */
	OP_MOVE,
	OP_JUMP_IF,
	OP_ADD, /* Variant: 1 to subtract. */
	OP_AND,
	OP_LOAD_ADDRESS,
	OP_PUSH,
	OP_POP,
	OP_XOR,
	OP_OR,
	OP_MOVE_SIGNED,
	OP_JUMP, /* Variant, for these three: the branch type. */
	OP_CALL,
	OP_RETURN,
	OP_NOP,

	/* shift.h */
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_SHIFT_SIGNED,
	OP_ROTATE_LEFT,
	OP_ROTATE_RIGHT,
	OP_SHIFT_DOUBLE_LEFT,
	OP_SHIFT_DOUBLE_RIGHT,
	OP_ROTATE_CARRY_LEFT,
	OP_ROTATE_CARRY_RIGHT,

	/* arithmetic.h */
	OP_INCREMENT,	   /* Variant: 1 to subtract. */
	OP_ADD_WITH_CARRY, /* Likewise. */
	OP_ADD_CHAINED,	   /* Variant: the flag that carries. */
	OP_NEGATE,
	OP_NOT,
	OP_MULTIPLY,
	OP_MULTIPLY_WIDE, /* Variant: 1 if signed. */
	OP_MULTIPLY_FLAGLESS,
	OP_DIVIDE, /* Variant: 1 if signed. */

	/* transfer.h */
	OP_MOVE_IF,
	OP_SET_IF,
	OP_EXCHANGE,
	OP_EXCHANGE_ADD,
	OP_COMPARE_EXCHANGE,
	OP_COMPARE_EXCHANGE_PAIR,
	OP_EXTEND_ACCUMULATOR,
	OP_EXTEND_INTO_RDX,
	OP_SWAP_BYTES,
	OP_MOVE_ABSOLUTE, /* Variant: 1 to store. */
	OP_LEAVE,

	/* bits.h */
	OP_BIT_TEST, /* Variant: enum bit_change. */
	OP_SCAN_FORWARD,
	OP_SCAN_REVERSE,
	OP_TRAILING_ZEROS,
	OP_LEADING_ZEROS,
	OP_COUNT_ONES,
	OP_LOWEST_BIT,
	OP_MASK_TO_LOWEST_BIT,
	OP_CLEAR_LOWEST_BIT,
	OP_AND_NOT, /* From here on they read `a` too. */
	OP_ZERO_HIGH_BITS,
	OP_EXTRACT_FIELD,
	OP_DEPOSIT_BITS,
	OP_EXTRACT_BITS,
	OP_CRC32,

	/* repeated.h */
	OP_COPY_STRING,
	OP_STORE_STRING,
	OP_LOAD_STRING,
	OP_COMPARE_STRING,
	OP_SCAN_STRING,

	/* system.h */
	OP_LOOP,	 /* Variant: the opcode's low bits. */
	OP_CHANGE_CARRY, /* Variant: enum bit_change. */
	OP_SET_DIRECTION,
	OP_FLAGS_FROM_AH,
	OP_FLAGS_TO_AH,
	OP_PUSH_FLAGS,
	OP_TIMESTAMP, /* Variant: 1 if it also writes ECX. */
	OP_MOVE_SEGMENT_BASE,
	OP_READ_KEY_RIGHTS,
	OP_SYSTEM_FLAGS, /* Variant: enum system_flags. */
	OP_PRIVILEGED,	 /* Variant: the enum window_end that it is in the kernel. No operands. */
	OP_END,		 /* Variant: enum window_end. */

	/* mask.h */
	OP_MASK_LOGIC, /* Variant: a truth table, as for OP_VECTOR_LOGIC. */
	OP_MASK_ADD,
	OP_MASK_SHIFT, /* Variant: 1 for right. */
	OP_MASK_UNPACK,
	OP_MASK_TEST, /* Variant: 1 to OR the masks. */

	/* vector.h */
	OP_OPAQUE, /* We know what it writes, but not the values. */
	OP_VECTOR_MOVE,
	OP_ZERO_UPPER, /* Variant: how many bytes of each register stay. */

	/* lanes.h */
	OP_VECTOR_LOGIC, /* Variant: a truth table, indexed by a's bit * 2 + b's. */
	OP_VECTOR_TERNARY,
	OP_VECTOR_ADD, /* Variant: 1 to subtract. */
	OP_VECTOR_ADD_SATURATED,
	OP_VECTOR_MINIMUM, /* Variant: COMPARE_SIGNED, and COMPARE_NOT for the maximum. */
	OP_VECTOR_COMPARE, /* Variant: enum comparison. */
	OP_VECTOR_SHIFT,   /* Variant: the OP_SHIFT_* that it does to each element. */
	OP_VECTOR_SIGNS,
	OP_VECTOR_TEST,

	/* search.h */
	OP_SEARCH, /* Variant: the size of the lengths in RAX and RDX, or 0 if a zero ends each
		      string. */

	/* shuffle.h */
	OP_BROADCAST,
	OP_INSERT,  /* Variant: which element, or FROM_IMMEDIATE. */
	OP_EXTRACT, /* Likewise. */
	OP_MOVE_HIGH_TO_LOW,
	OP_UNPACK, /* Variant: 1 for the high halves. */
	OP_WIDEN, /* Variant: twice the size of the source's elements, plus 1 if they are signed. */
	OP_SHUFFLE, /* Variant: the first of the four elements that move. */
	OP_SHUFFLE_TWO,
	OP_SHUFFLE_BYTES,
	OP_PERMUTE_WORDS,
	OP_ALIGN_BYTES,
	OP_SHIFT_BYTES, /* Variant: 1 for right. */

	/* floating.h */
	OP_FLOAT_COMPARE,
	OP_FLOAT_TO_INTEGER, /* Variant: 1 if it truncates. */
	OP_FLOAT_FROM_INTEGER,
	OP_FLOAT_RESIZE,
	OP_FLOAT_ADD, /* Variant: 1 to subtract. */
	OP_FLOAT_MULTIPLY,
	OP_FLOAT_DIVIDE,
	OP_FLOAT_MINIMUM, /* Variant: 1 for the maximum. */

	/* Never executed: the byte is a prefix, or the instruction is invalid or not modelled. */
	OP_NONE,
};

enum bit_change {
	BIT_KEEP,
	BIT_SET,
	BIT_CLEAR,
	BIT_FLIP
};

/* Without SYSTEM_FLAG_USER_ACCESS, the flag is the one that allows interrupts. */
enum system_flags {
	SYSTEM_FLAG_SET = 1 << 0,
	SYSTEM_FLAG_USER_ACCESS = 1 << 1,
	SYSTEM_FLAGS_POP = 1 << 2,
};

/* The low three bits are those of VPCMP's immediate. */
enum comparison {
	COMPARE_EQUAL = 0,
	COMPARE_LESS = 1,
	COMPARE_LESS_OR_EQUAL = 2,
	COMPARE_NEVER = 3,
	COMPARE_NOT = 4,
	COMPARE_SIGNED = 8,
	COMPARE_BY_IMMEDIATE = 16,
	COMPARE_DISJOINT = 32, /* Whether a AND b is zero. */
};

#define FROM_IMMEDIATE 0xff

/* The adjust flag is not tracked: no branch can test it. */
enum flag {
	FLAG_OVERFLOW = 1 << 0,
	FLAG_CARRY = 1 << 1,
	FLAG_SIGN = 1 << 2,
	FLAG_ZERO = 1 << 3,
	FLAG_PARITY = 1 << 4,
	ALL_FLAGS = 31,
};

/* Extensions that a CPU may lack, in which case it traps or does something else. */
enum feature {
	FEATURE_SSE4 = 1 << 0, /* All of x86-64-v2. */
	FEATURE_AVX = 1 << 1,
	FEATURE_AVX2 = 1 << 2,
	FEATURE_AVX512 = 1 << 3,
	FEATURE_BMI = 1 << 4,
	FEATURE_LZCNT = 1 << 5,
	FEATURE_MOVBE = 1 << 6,
	FEATURE_ADX = 1 << 7,
};

enum trait {
	TRAIT_LOCKABLE = 1 << 0,
	TRAIT_ALIGNED = 1 << 1,	     /* Traps unless its memory operand is aligned to its size. */
	TRAIT_ZEROES_UPPER = 1 << 2, /* Of a vector register, beyond `size`. */
	TRAIT_BROADCAST = 1 << 3,    /* Its memory operand is one element, to be repeated. */
	TRAIT_USES_VVVV = 1 << 4,
	TRAIT_MASKABLE = 1 << 5,
	TRAIT_ZERO_MASKABLE = 1 << 6,
	TRAIT_FLOAT = 1 << 7,
};

enum access {
	ACCESS_READ,
	ACCESS_WRITE,
	ACCESS_FETCH
};

enum operand {
	TO,
	A,
	B,
	NO_OPERAND
};

/* Where an operand's register number comes from. */
enum field {
	FIELD_REG,
	FIELD_RM,
	FIELD_OPCODE,
	FIELD_VVVV,
	FIELD_0,
	FIELD_1,
	FIELD_2
};

enum operand_class {
	CLASS_ZERO,
	CLASS_ONE,
	CLASS_SINK,
	CLASS_IMMEDIATE,
	CLASS_MEMORY,
	CLASS_GENERAL,
	CLASS_LEGACY_BYTE, /* Without REX, numbers 4 to 7 are AH, CH, DH and BH. */
	CLASS_VECTOR,
	CLASS_MASK,
	N_CLASSES = 16,
};

/* Sizes are in bytes. */
struct form {
	__u8 operation;
	__u8 variant;	   /* For a conditional operation, its condition code. */
	__u8 size;	   /* Of the operation, and of `to` and `a`. */
	__u8 source_size;  /* Of `b`. */
	__u8 written_size; /* Of `to`: 8 for a 32-bit register, whose upper half becomes zero. */
	__u8 memory_size;  /* 0 if there is no memory operand, or the operation finds it itself. */
	__u8 access;
	__u8 immediate_size;
	__u8 element_size;
	__u8 flags_written;
	__u8 features;
	__u8 traits;
	__u8 modrm_size;	 /* 0 or 1. */
	__u8 displacement_scale; /* Of an 8-bit displacement; 0 if ModRM names no memory. */
	__u8 memory_operands[2]; /* Which operands are the memory, or NO_OPERAND. */
	__u8 field_shifts[3];	 /* 8 times an enum field. */
	__u8 classes[3];
	__u8 padding[2];
} __attribute__((aligned(8)));

/* ENCODING_COMMON repeats the commonest legacy forms, without prefixes, in few cache lines. */
enum encoding {
	ENCODING_COMMON,
	ENCODING_LEGACY,
	ENCODING_VEX,
	ENCODING_EVEX
};

#define N_OPCODE_MAPS 4
#define OPCODE_INDEX(encoding, map, byte) ((((encoding)*N_OPCODE_MAPS + (map)) << 8) + (byte))
#define N_OPCODES OPCODE_INDEX(ENCODING_EVEX + 1, 0, 0)

/* What may choose among the forms of an opcode. */
enum selector {
	SELECT_PREFIX,	 /* Legacy: the bits of 66, F3 and F2. Otherwise the pp field. */
	SELECT_W,	 /* REX.W, VEX.W or EVEX.W. */
	SELECT_LENGTH,	 /* Legacy: 1 with REX, 2 with REX.B too. VEX: L. EVEX: L'L * 2 + b. */
	SELECT_REGISTER, /* 1 if ModRM's mod field is 3. */
	SELECT_REG,	 /* ModRM's reg field. */
	SELECT_RM,	 /* ModRM's rm field if mod is 3, and else 0. */
	N_SELECTORS,
};

/* Its form is forms[choices[first_choice + the sum of each selector times its stride]]. */
struct opcode {
	__u16 first_choice;
	__u8 strides[N_SELECTORS];
} __attribute__((aligned(8)));
