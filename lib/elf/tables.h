/* An ELF file's tables of symbols and relocations, of either width. */
#pragma once

#include "elf/elf_file.h"

struct elf_symbols {
	struct elf_file *file;
	struct bytes entries;
	struct bytes strings;
	size_t n;
	size_t first_global;
};

/* Goes through the dynamic relocations. Start with `file` set, and zeros. */
struct elf_relocations {
	struct elf_file *file;
	bool skips_relative; /* It may leave out those that only add the load address. */
	Elf_Scn *section;
	struct bytes left;
	bool has_addends;
};

/* Finds the table of @type, SHT_SYMTAB or SHT_DYNSYM. @file need not be open. */
bool elf_symbols_init(struct elf_symbols *symbols, struct elf_file *file, GElf_Word type);

/* Past the last, it is all zeros. */
GElf_Sym elf_symbols_get(const struct elf_symbols *symbols, size_t index);

bool elf_relocations_next(struct elf_relocations *relocations, GElf_Rela *ret);

/* A copy of @size bytes at @address, with the pointers that the dynamic linker would fill in. */
struct bytes elf_file_read_relocated(struct elf_file *file, uint64_t address, uint64_t size);
