/* Zydis, as the tests use it. */
#pragma once

#include <Zydis/Zydis.h>

#include "util.h"

/* What does not decode has length 0, and the text "(invalid)". */
static inline ZydisDisassembledInstruction disassemble(uint64_t address, const void *bytes,
						       size_t size)
{
	ZydisDisassembledInstruction result;

	if (!ZYAN_SUCCESS(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, address, bytes, size,
						&result)))
		result = (ZydisDisassembledInstruction){ .text = "(invalid)" };
	return result;
}

static inline void print_instruction(uint64_t address, const uint8_t *bytes, size_t size)
{
	ZydisDisassembledInstruction instruction = disassemble(address, bytes, size);

	fprintf(stderr, "    %lx: %s  ;", address, instruction.text);
	for (size_t i = 0; i < (instruction.info.length ?: MIN(size, 15)); i++)
		fprintf(stderr, " %02x", bytes[i]);
	fputc('\n', stderr);
}
