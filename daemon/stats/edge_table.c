#include "stats/edge_table.h"

#define INITIAL_ROWS 32

static void edge_release(const struct edge *edge)
{
	code_unref(edge->from_code);
	code_unref(edge->to_code);
}

void edge_table_deinit(struct edge_table *table, struct cap *cap)
{
	FOR_EACH_EDGE (table, edge)
		edge_release(edge);
	cap->used -= table->n_rows;
	free(table->rows);
	free(table->index);
	*table = (struct edge_table){};
}

static uint64_t mix(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return product ^ product >> 64;
}

/*
 * The index's own address is the secret that keeps a program from choosing branches that
 * collide.
 */
static uint32_t hash(const struct edge_table *table, const struct edge *edge)
{
	uint64_t secret = (uintptr_t)table->index * 0x9e3779b97f4a7c15;
	uint64_t rest = (uint64_t)edge->run << 32 ^ (uint64_t)edge->kind << 48 ^
			(uintptr_t)edge->from_code << 8 ^ (uintptr_t)edge->to_code << 16;

	return mix(mix(edge->from ^ secret, edge->to ^ rest ^ ~secret << 1), 0xd6e8feb86659fd93);
}

/* The index entry of @edge's row, or the empty one where that belongs. */
static uint32_t *probe(const struct edge_table *table, const struct edge *edge, uint32_t edge_hash)
{
	for (uint32_t i = edge_hash;; i++) {
		uint32_t *entry = &table->index[i & table->mask];
		const struct edge *row;

		if (*entry == 0)
			return entry;
		row = &table->rows[*entry - 1];
		if (row->from == edge->from && row->to == edge->to && row->run == edge->run &&
		    row->kind == edge->kind && row->from_code == edge->from_code &&
		    row->to_code == edge->to_code && row->folded == edge->folded)
			return entry;
	}
}

/* Makes an index that is at most half full with @n_rows, and merges equal rows on the way. */
static int reindex(struct edge_table *table, struct cap *cap, size_t n_rows)
{
	size_t size = 2 * INITIAL_ROWS;
	uint32_t n_kept = 0, *index;

	while (size < 2 * n_rows)
		size *= 2;
	index = calloc(size, sizeof(*index));
	if (!index)
		return -ENOMEM;
	free(EXCHANGE(table->index, index));
	table->mask = size - 1;

	FOR_EACH_EDGE (table, edge) {
		uint32_t *entry = probe(table, edge, hash(table, edge));

		if (*entry == 0) {
			table->rows[n_kept] = *edge;
			*entry = ++n_kept;
		} else {
			table->rows[*entry - 1].count += edge->count;
			table->rows[*entry - 1].cycles += edge->cycles;
			edge_release(edge);
		}
	}
	cap->used -= EXCHANGE(table->n_rows, n_kept) - n_kept;
	return 0;
}

static int resize(struct edge_table *table, size_t capacity)
{
	struct edge *rows = reallocarray(table->rows, MAX(capacity, 1), sizeof(*rows));

	if (!rows)
		return -ENOMEM;
	table->rows = rows;
	table->capacity = capacity;
	return 0;
}

static int make_room(struct edge_table *table, struct cap *cap, size_t n)
{
	if ((!table->index || table->n_rows + n > table->mask / 2) &&
	    reindex(table, cap, table->n_rows + n + 1) < 0)
		return -ENOMEM;
	if (table->n_rows + n > table->capacity)
		return resize(table, table->n_rows + table->n_rows / 4 + n);
	return 0;
}

int edge_table_add(struct edge_table *table, struct cap *cap, const struct edge *edges, size_t n)
{
	uint32_t hashes[EDGE_BATCH];

	if (make_room(table, cap, n) < 0)
		return -ENOMEM;

	/* A large table misses the cache twice for each edge. This way, the misses overlap. */
	for (size_t i = 0; i < n; i++) {
		hashes[i] = hash(table, &edges[i]);
		__builtin_prefetch(&table->index[hashes[i] & table->mask]);
	}
	for (size_t i = 0; i < n; i++) {
		const struct edge *row =
			&table->rows[MAX(table->index[hashes[i] & table->mask], 1) - 1];

		__builtin_prefetch(row);
		__builtin_prefetch(&row->cycles);
	}

	for (size_t i = 0; i < n; i++) {
		const struct edge *edge = &edges[i];
		uint32_t *entry = probe(table, edge, hashes[i]);

		if (*entry) {
			table->rows[*entry - 1].count += edge->count;
			table->rows[*entry - 1].cycles += edge->cycles;
			continue;
		}
		table->rows[table->n_rows] = *edge;
		*entry = ++table->n_rows;
		code_ref(edge->from_code);
		code_ref(edge->to_code);
		cap->used++;
	}
	return 0;
}

void edge_table_rewrite(struct edge_table *table, struct cap *cap,
			bool (*change)(struct edge *edge, void *context), void *context)
{
	uint32_t n_kept = 0;

	FOR_EACH_EDGE (table, edge) {
		if (change(edge, context))
			table->rows[n_kept++] = *edge;
		else
			edge_release(edge);
	}
	cap->used -= EXCHANGE(table->n_rows, n_kept) - n_kept;

	/* If there is no memory to merge them, equal rows still add up to the same. */
	free(TAKE(table->index));
	if (n_kept == 0)
		edge_table_deinit(table, cap);
	else if (reindex(table, cap, n_kept) == 0)
		resize(table, table->n_rows);
}

void edge_table_compact(struct edge_table *table)
{
	struct edge *rows;

	free(TAKE(table->index));
	if (table->n_rows == 0 || table->n_rows == table->capacity)
		return;

	/* Shrunk in place, each table would leave a hole that is just too small for the next. */
	rows = reallocarray(NULL, table->n_rows, sizeof(*rows));
	if (!rows)
		return;
	memcpy(rows, table->rows, table->n_rows * sizeof(*rows));
	free(EXCHANGE(table->rows, rows));
	table->capacity = table->n_rows;
}
