/*
 * The names of the kernel's code: its own text, its modules and BPF programs.
 *
 * The problem. /proc/kallsyms is slow to read and gives no sizes, and modules and BPF programs come
 * and go.
 *
 * The data. A reader turns kallsyms into `table` when kernel code is first sampled, and again when
 * /proc/modules has changed. BPF programs come from PERF_RECORD_KSYMBOL records, and are kept in
 * `programs`, which is searched first.
 *
 * The invariant. In a replay, names come only from the kernel that the file was recorded on: the
 * running one if it is that build, or else perf's cached copy of its kallsyms.
 *
 * Reading kallsyms again for each new BPF program would be simpler, but some machines load programs
 * all the time.
 */
#pragma once

#include "reader/pool.h"
#include "source/sink.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/symbol_table.h"

/* Room for the kernel's longest name, with its module's. */
#define KERNEL_NAME_SIZE 1024

struct kernel_program {
	uint64_t start;
	uint64_t size;
	uint64_t serial;
	char *name;
	bool is_removed; /* It still names waiting samples, until the modules change. */
};

struct kernel_symbols {
	struct job job;

	/* The pipeline sets these four. */
	struct reader_pool *readers;
	struct name_store *names;
	void (*loaded)(void *context);
	void *context;

	struct recorded_kernel recorded;
	struct kernel_layout layout;
	struct symbol_table *table; /* By address. NULL if there is none to be had. */
	uint64_t checked_ns;	    /* When the last reading began, or 0. */

	struct kernel_program *programs; /* Oldest first. */
	size_t n_programs, programs_capacity;
};

/* A function outside the kernel's own text. */
struct kernel_function {
	uint64_t start;
	uint64_t size;
	uint64_t serial; /* Tells it from others that have lain there. */
	const struct kernel_program *program;
	uint32_t name; /* Unless it is a program's. */
};

/* Call it after the reader pool has been freed. */
void kernel_symbols_deinit(struct kernel_symbols *symbols);

/* Starts reading kallsyms if @address needs that. Returns false while a read is under way. */
bool kernel_symbols_are_ready(struct kernel_symbols *symbols, uint64_t address);

/* Takes a replayed file's mapping of the kernel. Returns whether it was that of its text. */
bool kernel_symbols_take_mapping(struct kernel_symbols *symbols, const struct mapping_event *event);

void kernel_symbols_take_code(struct kernel_symbols *symbols,
			      const struct kernel_code_event *event);

static inline bool kernel_symbols_in_text(const struct kernel_symbols *symbols, uint64_t address)
{
	return address >= symbols->layout.text_start && address < symbols->layout.text_end;
}

bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
			 struct kernel_function *ret);

/* Spells its name into @name, and returns its module, such as "[xfs]", which points there too. */
const char *kernel_function_name(const struct kernel_symbols *symbols,
				 const struct kernel_function *function,
				 char name[KERNEL_NAME_SIZE]);
