/* The instructions whose values the interpreter models, and the operation that does each. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>

struct meaning {
	bool modelled;
	uint8_t operation;
	uint8_t variant;
	uint8_t element_size;
};

/* Returns NULL if the interpreter has no operation for @instruction. */
const struct meaning *meaning_of(const ZydisDecodedInstruction *instruction);
