/* Reads the kernel's functions from /proc/kallsyms into a symbol table, by address. */
#pragma once

#include "base/build_id.h"
#include "reader/reader.h"

struct kernel_layout {
	uint64_t modules_hash; /* Of which modules lie where. Never 0. */
	uint64_t text_start;   /* Of the kernel's own text. */
	uint64_t text_end;
	struct build_id build_id;
};

/*
 * A module's function is named as the file has it: "NAME\t[MODULE]". Fills in where @layout's text
 * lies. Returns -EACCES if the addresses are hidden.
 */
int kallsyms_parse(FILE *file, int output, struct kernel_layout *layout);

/*
 * READER_LOAD_KERNEL. The payload is a struct kernel_layout, and the table is the reply's file.
 * Returns -EALREADY if the modules are still those of the request's `modules_hash`.
 */
int kallsyms_load_task(struct reader_call *call);
