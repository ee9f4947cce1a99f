/* Joins a stripped file and its debug file, for tools that read only one ELF file. */
#pragma once

#include "perfctl/binary/binary.h"

/*
 * Writes an ELF file with @binary's code, at the same offsets, and the symbols and DWARF of its
 * `debug`, which must be open. The caller checks @out for errors.
 */
void unstrip_write(const struct binary *binary, FILE *out);
