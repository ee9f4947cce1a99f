/* The running kernel's code as it is patched now, and its names. Needs root. Failures exit. */
#pragma once

#include "util.h"

struct kernel_text;

struct kernel_text *kernel_text_new(void);
void kernel_text_free(struct kernel_text *text);

/* Copies up to @size bytes, and returns how many. Give it only addresses where code has run. */
size_t kernel_text_read(struct kernel_text *text, uint64_t address, void *buffer, size_t size);

/* The symbol at or before @address, or "". */
const char *kernel_text_name(const struct kernel_text *text, uint64_t address);

/* Where the jump at @address leads while its static key has it patched in; or 0 if it has no key.
 */
uint64_t kernel_text_static_key_target(struct kernel_text *text, uint64_t address);
