/* Finds the function at a location of a table. Every view and export names code through this. */
#pragma once

#include "profile/table.h"

struct named_range {
	uint64_t location;
	uint32_t size;
	uint32_t function;
};

struct names {
	const struct table *table;
	struct named_range *ranges; /* By rank, then by location. */
	size_t starts[N_RANKS + 1];
	const struct named_range *last; /* Neighbouring look-ups mostly hit the same function. */
};

/*
 * Leaves out functions that are revoked, whose process_scope() is not @scope, or whose user_scope()
 * is not that of the one user with samples in their file. Returns 0 or -ENOMEM.
 */
int names_init(struct names *names, const struct table *table, uint64_t scope);
void names_deinit(struct names *names);

/* Returns a number in the table's `functions`, or 0. */
uint32_t names_find(struct names *names, uint64_t location);

/*
 * Drops the functions in which no stack or edge of @table lies, and those from the perf maps of
 * processes that it does not have. Returns 0 or -ENOMEM.
 */
int table_prune_functions(struct table *table);

/* The newest fact of that kind at @location, or NULL. */
const struct fact *table_find_fact(const struct table *table, uint64_t location,
				   enum fact_kind kind);

/* A file's base name, a kernel module's name in brackets, "[jit]" and so on; NULL if unknown. */
const char *object_module(const struct table *table, const struct object *object);

/* Whether its code was made at run time, so that a perf map names it or should have. */
static inline bool object_is_jit(const struct object *object)
{
	return object->kind == OBJECT_ANONYMOUS || object->kind == OBJECT_JIT;
}

/* Whether its offsets are those of an ELF file. */
static inline bool object_is_elf(const struct object *object)
{
	return object->kind == OBJECT_FILE || object->kind == OBJECT_VDSO;
}
