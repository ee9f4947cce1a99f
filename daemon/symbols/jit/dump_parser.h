/* Parses a jitdump in the sandbox. */
#pragma once

#include "symbols/jit/map_parser.h"

/*
 * Like map_chunk_parse(). Each symbol is one function (dump_entry.h), and lies at its position in
 * the file, so they are in the order of time. It counts as a line, and damage as a bad one. A
 * function that is not written whole is the tail, and is taken once its name is there.
 */
int dump_chunk_parse(const int inputs[2], int output, void *chunk);
