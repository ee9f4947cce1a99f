/*
 * The names of the running kernel's code: its own text, its modules and BPF programs.
 *
 * /proc/kallsyms is read when kernel code is first sampled, and again when the modules have
 * changed. BPF programs come and go too often for that, so the kernel's notices of new ones are
 * kept on top. In a replay, the names are those of the kernel that the file was recorded on.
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
};

struct kernel_symbols {
	struct job job;

	/* The owner sets these. */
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

/* Call it once the readers have gone. */
void kernel_symbols_deinit(struct kernel_symbols *symbols);

/* Has what is needed to name @address read. Returns false while that is under way. */
bool kernel_symbols_are_ready(struct kernel_symbols *symbols, uint64_t address);

/* Takes a replayed file's mapping of the kernel. Returns whether it was that of its text. */
bool kernel_symbols_take_mapping(struct kernel_symbols *symbols, const struct mapping_event *event);

void kernel_symbols_add_program(struct kernel_symbols *symbols,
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
