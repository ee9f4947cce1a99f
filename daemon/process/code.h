/*
 * A stretch of a process's addresses, and what lay there when it was sampled. Counts hold on to it,
 * so they keep their names after dlclose(), exec or exit.
 */
#pragma once

#include "source/sink.h"
#include "util.h"

enum code_kind {
	CODE_FILE,
	CODE_MEMFD, /* Either an ELF file or a JIT's memory. */
	CODE_VDSO,
	CODE_ANONYMOUS,
	CODE_KERNEL,
	CODE_FUNCTION, /* An entry of a perf map. */
};

struct module;

struct code {
	unsigned int n_refs;
	enum code_kind kind;
	uint64_t start;
	uint64_t end;
	uint64_t offset; /* Of `start`, in the file. */
	dev_t device;
	uint64_t inode;
	uint64_t mapped_ns;
	struct build_id build_id; /* As a replay recorded it, or as far as it is known. */
	const char *path;

	/* These are the naming stage's. */
	struct module *module;
	uint64_t next_lookup_ns;
	void (*release)(struct code *code);
};

struct code *code_new(const struct mapping_event *event);

static inline struct code *code_ref(struct code *code)
{
	if (code)
		code->n_refs++;
	return code;
}

void code_unref(struct code *code);
DEFINE_CLEANUP(struct code *, code_unref)

static inline uint64_t code_file_offset(const struct code *code, uint64_t address)
{
	return address - code->start + code->offset;
}

/* True on every 64-bit architecture that has branch stacks. */
static inline bool address_is_kernel(uint64_t address)
{
	return address >> 63;
}
