/* Reads the kernel's functions from /proc/kallsyms into a symbol table, by address. */
#pragma once

#include "reader/reader.h"

/* Returns -EACCES if the addresses are hidden. */
int kallsyms_parse(FILE *file, int output);

/* READER_LOAD_KERNEL. It has no payload to speak of, and the table is the reply's file. */
int kallsyms_load_task(struct reader_call *call);
