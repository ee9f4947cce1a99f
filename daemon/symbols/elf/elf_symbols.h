/* Reads an ELF file's functions into a symbol table, by file offset and demangled. */
#pragma once

#include "source/sink.h"

struct elf_facts {
	struct build_id build_id;
	bool stripped; /* A separate debug file would know more. */
};

/*
 * For reader_sandbox(). @inputs are the file and its debug file, which may be -1 and is ignored
 * unless its build id matches. @facts is a struct elf_facts. Returns -ENOEXEC for other files.
 */
int elf_symbols_parse(const int inputs[2], int output, void *facts);
