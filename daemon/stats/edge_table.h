/*
 * One process's observations by address. Every sampled branch passes through here, so the rows are
 * a dense array with an open-addressed index, at a quarter of uthash's overhead.
 */
#pragma once

#include "base/cap.h"
#include "process/code.h"

/* A branch, or with a sample's kind the address that the sample interrupted. */
struct edge {
	uint64_t from;
	uint64_t to;
	struct code *from_code; /* References, or NULL where the mapping is unknown. */
	struct code *to_code;
	uint32_t run; /* 1 + the distance from `to` to the next branch, or 0 if that is unknown. */
	uint16_t kind;
	bool folded; /* Stands for all of this kind in the function that starts at `from`. */

	/* The rest is not part of the key. */
	uint64_t count;
	uint64_t cycles;
};

struct edge_table {
	struct edge *rows;
	uint32_t *index; /* A row's number plus 1. NULL until it is next needed. */
	uint32_t n_rows;
	uint32_t capacity;
	uint32_t mask;
};

void edge_table_deinit(struct edge_table *table, struct cap *cap);

#define EDGE_BATCH 64

/*
 * Adds the counts of up to EDGE_BATCH @edges to their rows. New rows may take @cap over its
 * limit.
 */
int edge_table_add(struct edge_table *table, struct cap *cap, const struct edge *edges, size_t n);

/*
 * Lets @change alter each row, with edge_set_code() for its codes, or drop it by returning false.
 * Rows that have become equal are merged.
 */
void edge_table_rewrite(struct edge_table *table, struct cap *cap,
			bool (*change)(struct edge *edge, void *context), void *context);

/* Frees what only adding needs. */
void edge_table_compact(struct edge_table *table);

static inline void edge_set_code(struct code **field, struct code *code)
{
	code_unref(EXCHANGE(*field, code_ref(code)));
}

#define FOR_EACH_EDGE(table, edge) \
	for (struct edge *edge = (table)->rows; edge && edge < (table)->rows + (table)->n_rows; \
	     edge++)
