/* Zydis, as the tests use it. */
#pragma once

#include <Zydis/Zydis.h>

#include "record.h"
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

static inline enum branch_type branch_type_by_zydis(const ZydisDecodedInstruction *instruction)
{
	bool direct = instruction->raw.imm[0].is_relative;

	/* Zydis counts transactions and Xeon Phi's jumps among the branches. */
	if (instruction->meta.isa_ext != ZYDIS_ISA_EXT_BASE &&
	    instruction->meta.isa_ext != ZYDIS_ISA_EXT_LONGMODE)
		return BRANCH_UNKNOWN;
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return BRANCH_COND;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return direct ? BRANCH_UNCOND : BRANCH_IND;
	case ZYDIS_CATEGORY_CALL:
		return direct ? BRANCH_CALL : BRANCH_IND_CALL;
	case ZYDIS_CATEGORY_RET:
		return instruction->mnemonic == ZYDIS_MNEMONIC_RET ? BRANCH_RET : BRANCH_UNKNOWN;
	default:
		return BRANCH_UNKNOWN;
	}
}

static inline void print_instruction(uint64_t address, const uint8_t *bytes, size_t size)
{
	ZydisDisassembledInstruction instruction = disassemble(address, bytes, size);

	fprintf(stderr, "    %lx: %s  ;", address, instruction.text);
	for (size_t i = 0; i < (instruction.info.length ?: MIN(size, 15)); i++)
		fprintf(stderr, " %02x", bytes[i]);
	fputc('\n', stderr);
}
