/*
 * A file's functions, from wherever their names are kept. The daemon and perfctl both take them
 * from here, so they agree on where each lies and on which of its names it goes by.
 *
 * The debug file's .symtab is used, or else the file's own. Without either, .dynsym, .gnu_debugdata
 * and Go's table are added up. PLT stubs are NAME@plt, and the rest of a PLT goes by its section.
 */
#pragma once

#include "elf/elf_file.h"

/* A longer name is cut. */
#define ELF_NAME_MAX_BYTES 65000

struct elf_function {
	uint32_t offset;
	uint32_t size;
	uint32_t name;	    /* What keep_name() returned. */
	uint32_t obscurity; /* Ranks aliases; see functions.c. */
};

struct elf_functions {
	/* The caller sets these. `file` or `debug` may be zeroed, but not NULL. */
	struct elf_file *file;
	struct elf_file *debug;
	const struct elf_layout *layout;

	/* Gets each name, still mangled and without a NUL. Returns a number or a negative errno. */
	int64_t (*keep_name)(const char *name, size_t length, void *context);
	void *context;

	struct elf_function *items; /* By offset, and disjoint. */
	size_t n;
	size_t capacity;
};

/* Returns 0, -ENOMEM, or keep_name()'s error. */
int elf_functions_read(struct elf_functions *functions);
void elf_functions_deinit(struct elf_functions *functions);

/* Whether @file lacks the symbols of its own static functions, so that a debug file knows more. */
bool elf_file_is_stripped(struct elf_file *file);
