/*
 * An ELF file as perfctl reads it: its code, its functions, its build id and its debug file.
 *
 * The problem. perfd counts by file offset. Annotations, markers and optimizers' profiles need the
 * instructions, addresses and source lines at those offsets, from a file that may be stripped,
 * damaged or another build.
 *
 * The data. struct binary has any ELF file's code and functions. image.h adds the addresses of a
 * program or library, source_lines.h and inlines.h its DWARF, and disassemble.h its instructions.
 *
 * The invariants.
 *  - A place in the code is a file offset, which also works for an object file.
 *  - Functions and debug files are found by lib/elf, as in the daemon, so both give the same names.
 *  - Only regular files are opened, with the user's own rights.
 *
 * Running objdump and addr2line was rejected: they may not be installed, and choose names and debug
 * files by other rules than the daemon.
 */
#pragma once

#include "base/buffer.h"
#include "elf/elf_file.h"

/* An executable section, or an executable segment of a file that has no sections. */
struct binary_code {
	size_t section;
	uint64_t offset;
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

/* PLT stubs are left out, since no compiler or optimizer knows them as functions. */
struct binary_function {
	const char *name; /* As in the file, so perhaps mangled. */
	uint64_t offset;
	uint64_t size;
};

struct binary {
	int fd;
	char *path;	/* As it was given, or NULL. */
	uint64_t start; /* Of the ELF file, within an archive. */
	struct elf_file file;
	struct elf_file
		debug; /* Its separate debug file. Open only if one is needed and was found. */
	int debug_fd;
	char *build_id;		  /* In hexadecimal, or NULL. */
	struct binary_code *code; /* In the order of their offsets, as are the functions. */
	size_t n_code, code_capacity;
	struct binary_function *functions;
	size_t n_functions, functions_capacity;
	struct buffer names;
};

/*
 * These return 0, -ENOEXEC for anything but an ELF file, or another errno. @path may name a file
 * within an archive, as perfd does: "app.zip!0x2000". @fd is taken over even on failure.
 */
int binary_open(const char *path, struct binary **ret);
int binary_open_fd(int fd, struct binary **ret);

void binary_free(struct binary *binary);
DEFINE_CLEANUP(struct binary *, binary_free)

/*
 * Opens @path for reading if it is a regular file, and else returns a negative errno without having
 * opened it. For paths that come from other programs, since opening a device can have effects.
 */
int open_regular_file(const char *path);

/*
 * Opens `debug` from wherever the daemon looks too, unless it is open. binary_open() has done this
 * for a file that lacks symbols or lines, so call it only after fetching a debug file.
 */
void binary_find_debug_file(struct binary *binary);

/* Whether @file, which need not be open, has DWARF's line table. */
bool file_has_lines(const struct elf_file *file);

/* Says what an error from binary_open() means. */
const char *binary_strerror(int error);

/* Whether @hex, a build id as perfd gives it, is @binary's. */
bool binary_has_build_id(const struct binary *binary, const char *hex);

/* The section or function that holds the byte at @offset, or NULL. */
const struct binary_code *binary_code_at(const struct binary *binary, uint64_t offset);
const struct binary_function *binary_function_at(const struct binary *binary, uint64_t offset);

/* The code that holds @address. Only in an object file does @section matter. */
const struct binary_code *binary_code_of(const struct binary *binary, size_t section,
					 uint64_t address);

/* Returns the demangled name, to be freed; or NULL for want of memory. */
char *binary_function_name(const struct binary_function *function);
