/*
 * Turns the addresses of one process into locations of an open table, and puts the names of their
 * functions there. A locator caches the last N_STRETCHES ranges of addresses, in which most later
 * ones fall. It is reused from sample to sample while its struct locator_key stays the same.
 */
#pragma once

#include "resolve/debug_names.h"
#include "symbols/elf/modules.h"
#include "symbols/jit/process_maps.h"
#include "symbols/kernel/kernel_symbols.h"

#define N_STRETCHES 12

/* Addresses that are all in one object. */
struct stretch {
	uint64_t start;
	uint64_t size;
	uint64_t to_location; /* What to add to an address. */

	/* Its symbols. NULL if there are none, or if a JIT function was named as it was added. */
	const struct symbol_table *symbols;
	uint64_t to_symbols;
	/* Addresses of `symbols` for which locator_name() has nothing to add. */
	struct extent named;
	uint64_t origin;	 /* Of `symbols`. */
	const struct code *code; /* If it is a file's. */
	struct debug_need *need; /* Once unnamed code has been met, if the file is stripped. */
	bool has_facts;

	enum {
		UNWIND_NEVER, /* It is not known to be a program's code. */
		UNWIND_BY_TABLE,
		UNWIND_BY_FRAME_POINTER,
		UNWIND_TRAMPOLINE, /* Python's, which only calls the interpreter. */
	} unwinding;
	const struct rule_table *rules; /* By the same addresses as `symbols`. May be NULL. */
	/* The jitdump's entry, if that may have unwind rules. They take priority. */
	struct symbol dumped;
};

/* What a sample's addresses mean. Comparing two tells whether a locator can be used again. */
struct locator_key {
	struct process *process; /* NULL if there was no room for it. */
	const struct address_space *space;
	struct run *run;
	uint64_t version;      /* Of the process's mappings, maps and attributes. */
	uint64_t table_serial; /* Of `open`. */
	uint64_t generation;   /* The resolver's. */
	char thread[16];
	uint32_t is_current; /* The process still runs that program, */
	uint32_t uses_maps;  /* and its perf maps describe the time of the sample. */
};

struct locator {
	struct locator_key key;
	struct modules *modules;
	struct kernel_symbols *kernel; /* NULL if the samples' kernel is unknown. */
	struct debug_names *debug_names;
	struct store *store;
	struct open_table *open;
	uint32_t series;
	uint32_t marks; /* The number of the object of kind OBJECT_MARK, or 0 until it is needed. */

	/* What the look-ups have met. prepare_locator() clears these. */
	bool must_wait;	      /* Mappings or symbols are still being read. */
	struct code *loading; /* The last file that made it wait. */
	bool saw_jit_code;    /* Or code in no known mapping. */
	bool saw_unnamed;     /* Code that a later perf map could name, */
	bool saw_unnamed_jit; /* and of that, code that nothing else can. */
	bool is_provisional;  /* A stretch may resolve differently at the next sample. */

	size_t n_added;
	struct stretch *last;
	struct stretch stretches[N_STRETCHES];
};

/* Empties the cache of stretches. Call it after setting `key` and the fields up to `marks`. */
void locator_forget(struct locator *locator);

const struct mapping *locator_mapping(const struct locator *locator, uint64_t address);

/* For locator_stretch(). */
struct stretch *locator_add_stretch(struct locator *locator, uint64_t address);

/* The cached stretch that holds @address, or NULL. */
static inline struct stretch *locator_recall(struct locator *locator, uint64_t address)
{
	if (__builtin_expect(address - locator->last->start < locator->last->size, true))
		return locator->last;
	for (size_t i = 0; i < N_STRETCHES; i++)
		if (address - locator->stretches[i].start < locator->stretches[i].size)
			return locator->last = &locator->stretches[i];
	return NULL;
}

/* Finds or adds the stretch that holds @address. It is valid until the next call. */
static inline struct stretch *locator_stretch(struct locator *locator, uint64_t address)
{
	return locator_recall(locator, address)
		       ?: (locator->last = locator_add_stretch(locator, address));
}

static inline uint64_t locator_find(struct locator *locator, uint64_t address)
{
	return address + locator_stretch(locator, address)->to_location;
}

/* locator_find() for a kernel frame, whose address may look like a user's if it is a guest's. */
uint64_t locator_find_kernel(struct locator *locator, uint64_t address);

/* A rule_finder, whose context is the locator. */
bool locator_find_rule(uint64_t address, struct rule *ret, void *locator);

/* Adds the function at @address to the open table, unless it is there. */
void locator_name(struct locator *locator, uint64_t address);

/*
 * Adds to @table the function that @maps have at @address, which lies at @location there. It holds
 * for @scope, unless that is 0. Returns whether there is one.
 */
bool table_add_map_function(struct table *table, const struct process_maps *maps, uint64_t address,
			    uint64_t location, uint64_t scope);
