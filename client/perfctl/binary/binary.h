/*
 * An ELF file that the user named: its code, its functions and its build id. The file may be
 * damaged. Places in it are file offsets, which serve for object files too.
 */
#pragma once

#include <gelf.h>

#include "util.h"

/* An executable section, or an executable segment of a file that has no sections. */
struct binary_code {
	size_t section;
	uint64_t offset;
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

struct binary_function {
	const char *name; /* As in the file, so perhaps mangled. */
	uint64_t offset;
	uint64_t size;
};

struct binary {
	int fd;
	Elf *elf;
	GElf_Ehdr header;
	char *build_id;		  /* In hexadecimal, or NULL. */
	struct binary_code *code; /* In the order of their offsets, as are the functions. */
	size_t n_code, code_capacity;
	struct binary_function *functions;
	size_t n_functions, functions_capacity;
};

/* Return 0, -ENOEXEC for anything but an ELF file, or another errno. @fd is taken either way. */
int binary_open(const char *path, struct binary **ret);
int binary_open_fd(int fd, struct binary **ret);

void binary_free(struct binary *binary);
DEFINE_CLEANUP(struct binary *, binary_free)

/* Says what an error from binary_open() means. */
const char *binary_strerror(int error);

/* Whether @hex, a build id as perfd gives it, is @binary's. */
bool binary_has_build_id(const struct binary *binary, const char *hex);

/* Whatever holds the byte at @offset, or NULL. */
const struct binary_code *binary_code_at(const struct binary *binary, uint64_t offset);
const struct binary_function *binary_function_at(const struct binary *binary, uint64_t offset);

/* The code that holds @address. Only in an object file does @section matter. */
const struct binary_code *binary_code_of(const struct binary *binary, size_t section,
					 uint64_t address);

/* Returns the function's name as people write it, to be freed; or NULL for want of memory. */
char *binary_function_name(const struct binary_function *function);
