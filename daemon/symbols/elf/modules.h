/* The symbols and unwind rules of each file, loaded when its code is first sampled. */
#pragma once

#include "process/table.h"
#include "symbols/elf/file_task.h"
#include "symbols/symbol_table.h"
#include "unwind/rule_table.h"

#define RECENT_FILES 64

/* A code's `next_lookup_ns` while a reader looks for its file, and once that has been found. */
#define LOOKUP_RUNNING UINT64_MAX
#define LOOKUP_DONE (UINT64_MAX - 1)

struct module {
	struct file_key key;
	enum {
		MODULE_MISSING, /* A load is worth trying. */
		MODULE_LOADING,
		MODULE_LOADED, /* Which may have found nothing. */
	} state;
	unsigned int n_refs;
	uint64_t used_ns;
	struct build_id build_id;
	bool is_stripped;
	struct symbol_table *table;
	struct rule_table *rules;
	UT_hash_handle hh;
};

struct modules {
	struct process_table *processes;
	struct name_store names;
	struct module *by_key;
	void (*settled)(void *context); /* A look-up has ended, well or not. */
	void *context;

	/* Saves asking again about libc for each of a thousand short processes. */
	struct recent_file {
		struct code *code;
		uint64_t seen_ns;
	} recent[RECENT_FILES];
};

void modules_init(struct modules *modules, struct process_table *processes,
		  void (*settled)(void *context), void *context);

/* Call it when no code is left but `recent`. */
void modules_deinit(struct modules *modules);

void modules_look_up(struct modules *modules, struct process *process, struct code *code);

/* Sees to it that @code, which @process has just run, gets its symbols. */
static inline void modules_need(struct modules *modules, struct process *process, struct code *code)
{
	if (code->next_lookup_ns < LOOKUP_DONE && code->next_lookup_ns <= now_ns(CLOCK_MONOTONIC))
		modules_look_up(modules, process, code);
}

/* Frees tables that nothing has used since @before_ns, while all of them take over @kept_bytes. */
void modules_tidy(struct modules *modules, uint64_t before_ns, uint64_t kept_bytes);

/* The request that makes a reader open @code's file. Returns its size. */
size_t file_call_fill(struct file_call *call, const struct process *process,
		      const struct code *code);

static inline bool code_is_loading(const struct code *code)
{
	return code->next_lookup_ns == LOOKUP_RUNNING ||
	       (code->module && code->module->state == MODULE_LOADING);
}

/* A memory file holds a JIT's code, unless it has turned out to be an ELF file. */
static inline bool code_is_jit_memory(const struct code *code)
{
	return code->kind == CODE_ANONYMOUS ||
	       (code->kind == CODE_MEMFD && !(code->module && code->module->table));
}
