/*
 * Makes an ELF file's table of unwind rules and functions' bounds: from .eh_frame, from Go's table,
 * and from the code between.
 */
#pragma once

#include "elf/elf_file.h"

/* Appends what rule_table_take() reads to @output. It has no rules unless the code is x86-64. */
int elf_rules_write(struct elf_file *file, int output);
