/* Decodes one instruction. x86 is shown in Intel's syntax, and other machines' code as words. */
#pragma once

#include "util.h"

#define INSTRUCTION_MAX_BYTES 15

enum flow {
	FLOW_NEXT,   /* Goes on to the next instruction. So does a call. */
	FLOW_BRANCH, /* A conditional branch. */
	FLOW_JUMP,   /* A direct jump. */
	FLOW_INDIRECT,
	FLOW_STOP, /* A return, a trap, or bytes that are no instruction. */
};

struct instruction {
	size_t size;
	enum flow flow;
	bool is_padding; /* A no-op, such as compilers align code with. */
	uint64_t target; /* Of a direct jump, branch or call; else 0. */
	char text[128];
};

/* @machine is an ELF EM_ value. @size must not be 0; the result takes from 1 to @size bytes. */
void disassemble(unsigned int machine, const uint8_t *bytes, size_t size, uint64_t address,
		 struct instruction *ret);
