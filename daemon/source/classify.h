/* Tells a branch's type from its instruction, for hardware that records only addresses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "record.h"

#define INSTRUCTION_SIZE_MAX 15

/* Returns BRANCH_UNKNOWN if @code is no branch, or is cut short. */
typedef enum branch_type classifier(const uint8_t *code, size_t size);

/* For an architecture as uname(2) spells it. Returns NULL if there is none. */
classifier *classifier_for(const char *architecture);

/* Higher bits are reserved or hold event counters, and one of them would read as not taken. */
#define HARDWARE_FLAGS (BRANCH_NOT_TAKEN - 1)

/* Replaces the type in an entry's flags. */
static inline uint64_t branch_flags_with_type(uint64_t flags, enum branch_type type)
{
	return (flags & ~(0xfULL << BRANCH_TYPE_SHIFT)) | (uint64_t)type << BRANCH_TYPE_SHIFT;
}

/*
 * The type of an entry whose source holds an instruction of @type. If it went from user code into
 * the kernel by anything but a system call, the instruction was interrupted, and did not run.
 */
static inline enum branch_type type_towards(enum branch_type type, const struct branch *branch)
{
	bool enters_kernel = (int64_t)branch->from > 0 && (int64_t)branch->to < 0;

	return enters_kernel && type != BRANCH_SYSCALL ? BRANCH_UNKNOWN : type;
}
