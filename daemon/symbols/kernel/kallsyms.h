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

/* The kernel that a replayed file was recorded on. */
struct recorded_kernel {
	struct build_id build_id; /* If the file gives it. */
	bool is_this_boot;
	char landmark[16]; /* A symbol, such as "_text", */
	uint64_t address;  /* and where it lay. 0 if the samples are live. */
};

/* The payload of READER_LOAD_KERNEL. */
struct kernel_call {
	struct kernel_layout layout;
	struct recorded_kernel recorded;
};

/*
 * A module's function is named as the file has it: "NAME\t[MODULE]". Fills in where the layout's
 * text lies. For a kernel recorded in another boot, that text is moved to where it lay then, and
 * modules are left out. Returns -EACCES if the addresses are hidden.
 */
int kallsyms_parse(FILE *file, int output, struct kernel_call *call);

/*
 * The table is the reply's file. It is of the running kernel, or else from the copy of kallsyms
 * that perf has kept. Returns -EALREADY if the modules are still those of the request's
 * `modules_hash`.
 */
int kallsyms_load_task(struct reader_call *call);
