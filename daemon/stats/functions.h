/*
 * Names a process's addresses, for one query. Code with one name in one module is one function,
 * wherever it lies; so is all of a module's unnamed code.
 */
#pragma once

#include "stats/stats.h"

struct function {
	const char *name;   /* Or NULL. */
	const char *module; /* Or NULL. */
	bool jit;	    /* A perf map named it, or should have. */
	uint32_t number;    /* From 0, in the order of discovery. */
	UT_hash_handle hh;
	char key[];
};

struct place {
	const struct function *function;
	const struct code *code; /* The mapping, or NULL. */
	uint64_t start;		 /* Of the function, if it has a name. */
	uint64_t size;
};

struct function_index {
	struct process *process;
	bool hide_jit;
	struct function *functions;
	struct known_name *known;
	struct known_name *last;
};

/* With @hide_jit, all JIT code is one function called "[jit]". */
struct function_index function_index_make(struct process *process, bool hide_jit);
void function_index_deinit(struct function_index *index);

/* The place of one end of an edge. Its function is NULL without memory. */
struct place function_index_find(struct function_index *index, struct code *code, uint64_t address);

static inline size_t function_index_size(const struct function_index *index)
{
	return HASH_COUNT(index->functions);
}

/* The number of the process's edges, waiting ones included, and the @i-th of them. */
static inline size_t process_n_edges(const struct process *process)
{
	return process->stats ? process->stats->edges.n_rows + process->stats->waiting.n_rows : 0;
}

static inline const struct edge *process_edge(const struct process *process, size_t i)
{
	const struct process_stats *own = process->stats;

	return i < own->edges.n_rows ? &own->edges.rows[i]
				     : &own->waiting.rows[i - own->edges.n_rows];
}

/*
 * Gives the waiting edges the names that are known so far, so that a query need not wait for them.
 * @edge is one of process_edge()'s.
 */
struct place function_index_from(struct function_index *index, const struct edge *edge);
struct place function_index_to(struct function_index *index, const struct edge *edge);

/* Whether mappings or symbols that could name some of the edges are being read. */
bool process_symbols_are_coming(const struct process *process);
