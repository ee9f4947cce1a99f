/* What the readers of an ELF file's symbols and of its PLT share. */
#pragma once

#include <gelf.h>

#include "base/bytes.h"
#include "symbols/table_writer.h"

#define ELF_SEGMENTS_MAX 16
#define ELF_PIECE_SYMBOLS 256

struct elf_file {
	int fd;
	Elf *elf;
	GElf_Phdr segments[ELF_SEGMENTS_MAX]; /* The executable ones. */
	size_t n_segments;
};

/* A table can take megabytes, which libelf would hold all at once, so it is read in pieces. */
struct elf_symbols {
	const struct elf_file *file;
	GElf_Shdr table;
	GElf_Shdr strings;
	size_t first, n_in_piece;
	union {
		Elf32_Sym narrow[ELF_PIECE_SYMBOLS];
		Elf64_Sym wide[ELF_PIECE_SYMBOLS];
	} piece;
};

/* Returns -ENOEXEC if @fd is not an ELF file. */
int elf_file_init(struct elf_file *file, int fd);
void elf_file_deinit(struct elf_file *file);

bool elf_file_find_section(const struct elf_file *file, const char *name, GElf_Shdr *ret);

/* Valid as long as @file. It is empty if the file does not hold all of that. */
struct bytes elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size);

/* Finds the section of @type, SHT_SYMTAB or SHT_DYNSYM. */
bool elf_file_find_symbols(const struct elf_file *file, GElf_Word type, struct elf_symbols *ret);

/* Returns false past the last symbol. */
bool elf_symbols_get(struct elf_symbols *symbols, size_t index, GElf_Sym *ret);

/* Reads just this string, as the table can be tens of megabytes. Drops any "@VERSION". */
const char *elf_symbols_name(const struct elf_symbols *symbols, GElf_Word offset,
			     char buffer[NAME_MAX_BYTES]);

/* Adds @name, demangled and followed by @suffix, if @address is in an executable segment. */
int elf_file_add_symbol(const struct elf_file *file, struct table_writer *writer, uint64_t address,
			uint64_t size, const char *name, const char *suffix);

/* Adds a NAME@plt for each stub. */
int elf_file_add_plt(const struct elf_file *file, struct table_writer *writer);
