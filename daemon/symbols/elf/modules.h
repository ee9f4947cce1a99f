/*
 * Modules: the symbols and unwind rules of each ELF file.
 *
 * The problem. A sample cannot be unwound without its files' rules, a large library has a hundred
 * thousand functions, and a file may be gone a moment after its process.
 *
 * The data. When a file's code is first sampled, a reader finds the very file that was mapped, and
 * the sandbox turns all of it into compact tables. Names stay mangled and compressed until a table
 * of samples needs them. A file that is likely to vanish is loaded as its program starts.
 *
 * The invariants.
 *  - A module is one version of one file, and all processes and users share it.
 *  - So its names come only from that file, and from a debug file that is as trustworthy.
 *  - No descriptor is held, so nothing stays mounted for perfd's sake.
 *
 * Reading only the functions that were sampled was rejected. It costs a round trip for each batch,
 * which soon adds up to more than the whole file, and by then the file may have gone.
 */
#pragma once

#include "process/table.h"
#include "symbols/elf/known_files.h"
#include "symbols/symbol_table.h"
#include "unwind/rule_table.h"

/* A code's `next_lookup_ns` while a reader looks for its file, and once that has been found. */
#define LOOKUP_RUNNING UINT64_MAX
#define LOOKUP_DONE (UINT64_MAX - 1)

struct module {
	struct file_key key;
	enum {
		MODULE_MISSING, /* A load is worth trying. */
		MODULE_LOADING,
		MODULE_LOADED, /* `table` is NULL if the file is not usable ELF. */
	} state;
	unsigned int n_refs;
	uint64_t used_ns;
	bool was_sampled;
	bool has_changed; /* Its file has, so no new process will map it. */
	bool is_fleeting;
	uid_t owner;
	struct elf_facts facts; /* `is_stripped` is false once a debug file has been used. */
	struct symbol_table *table;
	struct rule_table *rules;
	UT_hash_handle hh;
};

struct modules {
	struct process_table *processes;
	struct name_store names;
	struct module *by_key;
	struct known_files known;
	size_t n_foreseen;		/* Look-ups under way that no sample waits for. */
	bool is_closing;		/* pipeline_free() sets it before the readers go. */
	void (*settled)(void *context); /* A look-up has ended, well or not. */
	void *context;
};

void modules_init(struct modules *modules, sd_event *event, struct process_table *processes,
		  void (*settled)(void *context), void *context);

/* Call it when every struct code has been freed. */
void modules_deinit(struct modules *modules);

void modules_look_up(struct modules *modules, struct process *process, struct code *code);

/* Starts a look-up of the module of @code, which @process has just run, if one is due. */
static inline void modules_need(struct modules *modules, struct process *process, struct code *code)
{
	if (code->next_lookup_ns < LOOKUP_DONE &&
	    (code->next_lookup_ns == 0 || code->next_lookup_ns <= now_ns(CLOCK_MONOTONIC)))
		modules_look_up(modules, process, code);
}

/* Loads those of @process's files that may be gone before its first sample is counted. */
void modules_foresee(struct modules *modules, struct process *process);

/*
 * Frees modules that have been unused since @before_ns, while all take over @kept_bytes. It also
 * frees those of changed files, and tables that were loaded ahead but never sampled.
 */
void modules_tidy(struct modules *modules, uint64_t before_ns, uint64_t kept_bytes);

/* The request that makes a reader open @code's file. Returns its size. */
size_t file_call_fill(struct file_call *call, const struct process *process,
		      const struct code *code);

static inline uint64_t module_origin(const struct module *module)
{
	return origin_make(module->owner, module->key.device);
}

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
