/* Asks llvm-mca how fast some code would run, if it were repeated in a loop with no misses. */
#pragma once

#include "perfctl/output/document.h"

/*
 * Adds `cpu`, `cycles` (for each repeat), `throughput_cycles` (the same if nothing waited for a
 * result) and `ipc` to @result. @machine is an ELF EM_ value. @cpu is one of LLVM's names, or NULL
 * for this machine. Reports a failure, and returns an exit status.
 */
int mca_predict(unsigned int machine, const char *cpu, const uint8_t *code, size_t size,
		json_object *result);
