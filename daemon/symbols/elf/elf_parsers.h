/* What the sandbox does with ELF files. Each is a parser_fn, whose state is a struct elf_facts. */
#pragma once

#include "elf/debug_file.h"

struct elf_facts {
	uint64_t start; /* Of the ELF file within the input. */
	struct elf_layout layout;
	struct debug_clues clues;
	uint8_t is_stripped;
};

/*
 * Fills in the facts about inputs[0]. If `start` is not 0, it is a mapping's offset, and the file
 * is looked for before that. Returns -ENOEXEC for anything but an ELF file.
 */
int elf_inspect(const int inputs[2], int output, void *facts);

/* Returns the enum debug_verdict on inputs[0]. */
int elf_check_debug_file(const int inputs[2], int output, void *facts);

/* Writes the symbol table and then the rules of inputs[0], whose debug file is inputs[1] or -1. */
int elf_write_tables(const int inputs[2], int output, void *facts);

/* Writes the symbol table of the debug file inputs[0], without the file that it is for. */
int elf_write_debug_symbols(const int inputs[2], int output, void *facts);

/* Makes facts that have come from the sandbox safe to use. */
void elf_facts_clean(struct elf_facts *facts);
