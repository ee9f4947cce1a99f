/*
 * One executable mapping as it was made. Samples that wait for a reader hold on to it, so they keep
 * their meaning after dlclose(), exec or exit.
 */
#pragma once

#include "source/sink.h"
#include "util.h"

enum code_kind {
	CODE_FILE,
	CODE_MEMFD, /* Either an ELF file or a JIT's memory. */
	CODE_VDSO,
	CODE_ANONYMOUS,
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
	uint64_t generation; /* Tells apart files that had that inode in turn; or is 0. */
	uint64_t mapped_ns;
	struct build_id build_id; /* These two are as in struct mapping_event. */
	bool is_foreign;
	const char *path;

	/* symbols/elf/modules.c and resolve/locator.c use these. */
	struct module *module;
	uint64_t next_lookup_ns;
	void (*release)(struct code *code);
	uint64_t table_serial; /* The open table in which it was last counted, */
	uint32_t object;       /* and its number there. */
	enum code_search {
		SEARCH_MAPPED,	 /* The file that was mapped. */
		SEARCH_EMBEDDED, /* An ELF file within that. */
		SEARCH_CACHED,	 /* For a foreign mapping, the copy that perf has kept. */
	} search;
};

/* These take a path as the kernel gives it. */
enum code_kind code_kind_of(const char *path);
bool code_is_deleted(const char *path);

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
