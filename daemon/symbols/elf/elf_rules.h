/* Makes an ELF file's table of unwind rules: from .eh_frame, from Go's table, and from the code
 * between. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "unwind/eh_frame.h"

/* It is empty if @file has none, and valid as long as @file. */
struct eh_frame elf_file_eh_frame(const struct elf_file *file);

/* Appends what rule_table_take() reads to @output. It has no rules unless the code is x86-64. */
int elf_rules_write(const struct elf_file *file, int output);
