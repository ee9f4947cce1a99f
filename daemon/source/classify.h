/* Tells a branch's type from its instruction, for hardware that records only addresses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "record.h"

#define INSTRUCTION_SIZE_MAX 15

/* Returns BRANCH_UNKNOWN if @code is no branch, or is cut short. */
typedef enum branch_type classifier(const uint8_t *code, size_t size);

/* For an architecture as uname(2) spells it. Returns NULL if there is none. */
classifier *classifier_for(const char *architecture);

/* Replaces the type in an entry's flags. */
static inline uint64_t branch_flags_with_type(uint64_t flags, enum branch_type type)
{
	return (flags & ~(0xfULL << BRANCH_TYPE_SHIFT)) | (uint64_t)type << BRANCH_TYPE_SHIFT;
}
