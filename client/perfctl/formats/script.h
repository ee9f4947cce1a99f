/*
 * Text as `perf script` prints it. All processes appear as one, at one made-up load address, since
 * llvm-profgen follows only one.
 */
#pragma once

#include "perfctl/formats/profile_data.h"

/* The address of @offset in the image. NOWHERE gives one outside it. */
uint64_t script_address(const struct profile_data *data, uint64_t offset);

void script_write_mappings(const struct profile_data *data, FILE *file);

/* Writes branches with their call stacks: llvm-profgen's hybrid samples. Returns 0 or -ENOMEM. */
int script_write_contexts(const struct profile_data *data, FILE *file);
