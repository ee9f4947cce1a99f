/* Rows that are being added up: counts of stacks or of edges, by their numbers in a table. */
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"

struct row {
	uint64_t count;
	uint64_t weight; /* An edge's cycles, or a stack's CPU time in nanoseconds; or 0. */
	uint32_t id;
};

/* Until rows_sort(), several may have one id. */
struct rows {
	struct row *items;
	size_t n;
	size_t capacity;
	bool failed;
};

#define FOR_EACH_ROW(rows, row) \
	for (const struct row *row = (rows)->items, *row##_end = row ? row + (rows)->n : NULL; \
	     row != row##_end; row++)

void rows_deinit(struct rows *rows);

/* Makes room for one more, by growing or by adding up equal rows. */
bool rows_make_room(struct rows *rows);

static inline void rows_append(struct rows *rows, struct row row)
{
	if (rows->n < rows->capacity || rows_make_room(rows))
		rows->items[rows->n++] = row;
}

/*
 * @hint is the `hint` of the row's frame or edge: the index at which its row was last put. That
 * saves a second hash table. A stale hint only costs a duplicate row, which rows_sort() adds up.
 */
static inline void rows_add(struct rows *rows, uint32_t *hint, struct row row)
{
	if (*hint < rows->n && rows->items[*hint].id == row.id) {
		rows->items[*hint].count += row.count;
		rows->items[*hint].weight += row.weight;
	} else {
		rows_append(rows, row);
		*hint = rows->n - 1;
	}
}

/* Sorts by id, and adds up equal rows. */
void rows_sort(struct rows *rows);

/* Appends sorted @rows, of which none may have the id 0, as docs/formats.md describes. */
void rows_encode(const struct rows *rows, struct buffer *out);

/* Reads what rows_encode() wrote. */
struct row_reader {
	struct bytes bytes; /* Its `overrun` tells of damage. */
	uint32_t n_ids;
	bool has_weights;
	struct row row;
};

/* Ids from @n_ids on count as damage. */
static inline struct row_reader row_reader_make(struct bytes bytes, uint32_t n_ids)
{
	bool has_weights = bytes_below(&bytes, 2);

	return (struct row_reader){ bytes, n_ids, has_weights, { .count = 1 } };
}

/* Puts the next one into `row`. Returns false at the end. */
static inline bool row_reader_next(struct row_reader *reader)
{
	struct row *row = &reader->row;
	uint64_t word;

	if (reader->bytes.left == 0)
		return false;
	word = bytes_below(&reader->bytes, 2 * (uint64_t)(reader->n_ids - row->id - 1));
	row->id += 1 + word / 2;
	if (word % 2)
		row->count = bytes_varint(&reader->bytes);
	if (reader->has_weights)
		row->weight = bytes_varint(&reader->bytes);
	return !reader->bytes.overrun;
}
