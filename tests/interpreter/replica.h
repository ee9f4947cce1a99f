/*
 * Has a stopped thread run a given path of its instructions at full speed, and tells its registers
 * after each. A single step takes some 20 us in a virtual machine, and an instruction here under 1.
 *
 * The instructions are copied, in a row, into memory that is added to the thread's process, and
 * each is followed by code that saves the registers. They work on the thread's own registers and
 * memory. A branch does not leave the row: the CPU evaluates its condition or loads its target, and
 * where it would have gone is noted. If that is not the path's next instruction, the process is
 * ruined.
 */
#pragma once

#include "disassemble.h"
#include "tracee.h"

struct replica;

struct path_step {
	uint64_t address;
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
};

/* Exits if there is no memory. Release it with free(). */
struct replica *replica_new(void);

/*
 * Runs up to WINDOW_INSTRUCTIONS_MAX instructions, and leaves the thread stopped after the last. A
 * repeated string instruction runs to its end. Returns 0, or the signal of a fault.
 */
int replica_run(struct replica *replica, struct tracee *tracee, const struct path_step *path,
		size_t n);

/* The instruction with that index in the last run, without its text. */
const ZydisDisassembledInstruction *replica_instruction(const struct replica *replica,
							size_t index);

/* Sets the general registers, `rip` and `eflags` of @regs as they were after it. */
void replica_get_registers(const struct replica *replica, size_t index,
			   struct user_regs_struct *regs);

/* Returns false unless it names a vector or mask register. */
bool replica_get_vectors(const struct replica *replica, size_t index, struct vector_state *ret);
