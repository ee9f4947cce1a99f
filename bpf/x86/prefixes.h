/* The prefix bytes of 64-bit code. */
#pragma once

#include <linux/types.h>

#define MAX_INSTRUCTION_LENGTH 15

enum prefix {
	PREFIX_OPERAND_SIZE = 1 << 0,
	PREFIX_REP = 1 << 1,
	PREFIX_REPNE = 1 << 2,
	PREFIX_ADDRESS_SIZE = 1 << 3,
	PREFIX_LOCK = 1 << 4,
	PREFIX_FS = 1 << 5,
	PREFIX_GS = 1 << 6,
	PREFIX_IGNORED = 1 << 7, /* The other segments, which double as branch hints. */
};

static const __u8 legacy_prefixes[256] = {
	[0x26] = PREFIX_IGNORED,      [0x2e] = PREFIX_IGNORED,	    [0x36] = PREFIX_IGNORED,
	[0x3e] = PREFIX_IGNORED,      [0x64] = PREFIX_FS,	    [0x65] = PREFIX_GS,
	[0x66] = PREFIX_OPERAND_SIZE, [0x67] = PREFIX_ADDRESS_SIZE, [0xf0] = PREFIX_LOCK,
	[0xf2] = PREFIX_REPNE,	      [0xf3] = PREFIX_REP,
};

#define IS_REX(byte) (((byte)&0xf0) == 0x40)
#define REX_B 1
#define REX_X 2
#define REX_R 4
#define REX_W 8
