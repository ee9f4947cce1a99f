/*
 * Tells what kind of branch an x86-64 instruction is, for hardware that does not say. Compiles for
 * BPF, and natively on any architecture.
 */
#pragma once

#include "prefixes.h"
#include "record.h"

static const __u8
	one_byte_branch_types[256] = {
		[0x70 ... 0x7f] = BRANCH_COND, [0xc2 ... 0xc3] = BRANCH_RET,
		[0xca ... 0xcb] = BRANCH_RET,  [0xcf] = BRANCH_ERET,
		[0xe0 ... 0xe3] = BRANCH_COND, [0xe8] = BRANCH_CALL,
		[0xe9] = BRANCH_UNCOND,	       [0xeb] = BRANCH_UNCOND,
	};

static const __u8 two_byte_branch_types[256] = {
	[0x05] = BRANCH_SYSCALL, [0x07] = BRANCH_SYSRET,	[0x34] = BRANCH_SYSCALL,
	[0x35] = BRANCH_SYSRET,	 [0x80 ... 0x8f] = BRANCH_COND,
};

/* Opcode FF, by the reg field of its ModRM byte. */
static const __u8 indirect_branch_types[8] = {
	[2 ... 3] = BRANCH_IND_CALL,
	[4 ... 5] = BRANCH_IND,
};

/*
 * @code has room for MAX_INSTRUCTION_LENGTH bytes, of which @size are valid. Gives BRANCH_UNKNOWN
 * for what is no branch or is cut short, and like perf for a software interrupt.
 */
static inline __attribute__((always_inline)) enum branch_type x86_branch_type(const __u8 *code,
									      __u64 size)
{
	for (__u64 i = 0; i < MAX_INSTRUCTION_LENGTH && i < size; i++) {
		__u8 opcode = code[i];

		if (legacy_prefixes[opcode] || IS_REX(opcode))
			continue;
		if (opcode != 0x0f && opcode != 0xff)
			return one_byte_branch_types[opcode];
		if (i + 1 >= size || i + 1 >= MAX_INSTRUCTION_LENGTH)
			break;
		if (opcode == 0x0f)
			return two_byte_branch_types[code[i + 1]];
		return indirect_branch_types[code[i + 1] >> 3 & 7];
	}
	return BRANCH_UNKNOWN;
}
