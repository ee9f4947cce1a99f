/* Parses a jitdump in the sandbox. */
#pragma once

#include "symbols/jit/map_parser.h"

/*
 * Like map_chunk_parse(). Each symbol is one function (dump_entry.h), and its address is its
 * position in the file, so symbols are in the order of time. A function counts as a line, and
 * damage as a bad line. A partly written last function is the tail, taken once its name is there.
 */
int dump_chunk_parse(const int inputs[2], int output, void *chunk);
