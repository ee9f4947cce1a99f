/*
 * One binary's counts, by file offset. Every taken branch passes through here, and the table must
 * be small, so a row is 16 bytes and lies in its own slot of an open-addressed array.
 *
 * Rows lie in the order of their hashes, whatever the table's size. So a range of hashes is a page
 * that holds the same rows however the table has changed since the page before.
 */
#pragma once

#include "record.h"
#include "util.h"

#define OFFSET_ELSEWHERE UINT32_MAX /* An end of a branch that lies in other code. */
#define ROW_RUN_MAX UINT16_MAX
#define ROW_TYPE_SAMPLE BRANCH_EXTENDED /* Not a branch: samples interrupted `from`. */
#define ROW_HASH_END (UINT64_C(1) << 32)

/* A taken branch and the straight run that followed it. The rest of the key is in `word`. */
struct profile_row {
	uint32_t from;
	uint32_t to;
	uint64_t word; /* From the top: 43 bits of count, mispredicted, 4 of type, 16 of run. */
};

#define ROW_COUNT_SHIFT 21
#define ROW_KEY_MASK ((UINT64_C(1) << ROW_COUNT_SHIFT) - 1)

/* @run is 1 + the distance from @to to the next taken branch, or 0 if that is unknown. */
static inline struct profile_row row_make(uint32_t from, uint32_t to, uint64_t run, uint64_t type,
					  bool mispredicted, uint64_t count)
{
	return (struct profile_row){
		from, to, count << ROW_COUNT_SHIFT | (uint64_t)mispredicted << 20 | type << 16 | run
	};
}

static inline uint64_t row_count(const struct profile_row *row)
{
	return row->word >> ROW_COUNT_SHIFT;
}

static inline bool row_mispredicted(const struct profile_row *row)
{
	return row->word >> 20 & 1;
}

static inline unsigned int row_type(const struct profile_row *row)
{
	return row->word >> 16 & 0xf;
}

static inline unsigned int row_run(const struct profile_row *row)
{
	return row->word & ROW_RUN_MAX;
}

struct row_table {
	struct profile_row *slots; /* An empty one has a `word` of 0. */
	uint32_t n_slots;
	uint32_t n_rows;
	uint64_t seed; /* Set by the owner, to a secret, before the first row. */
};

static inline size_t row_table_bytes(const struct row_table *table)
{
	return table->n_slots * sizeof(struct profile_row);
}

static inline uint64_t row_table_hash(const struct row_table *table, const struct profile_row *row)
{
	unsigned __int128 product =
		(unsigned __int128)(((uint64_t)row->from << 32 | row->to) ^ table->seed) *
		((row->word & ROW_KEY_MASK) << 1 ^ 0xa0761d6478bd642f);

	return (uint64_t)(product ^ product >> 64) * 0xd6e8feb86659fd93 >> 32;
}

static inline uint32_t row_table_home(const struct row_table *table, uint64_t hashed)
{
	return hashed * table->n_slots >> 32;
}

/*
 * For a row that is about to be added, whose search often runs into the next cache line. Unless it
 * is inlined first, GCC finds that this has no effect and removes the call.
 */
static inline __attribute__((always_inline)) void row_table_prefetch(const struct row_table *table,
								     const struct profile_row *row)
{
	uintptr_t home = (uintptr_t)table->slots +
			 row_table_home(table, row_table_hash(table, row)) * sizeof(*row);

	__builtin_prefetch((const void *)home);
	__builtin_prefetch((const void *)(home + 3 * sizeof(*row)));
}

void row_table_deinit(struct row_table *table);

/* Adds @row's count to that of its like. Returns false if there is no room. */
bool row_table_add(struct row_table *table, struct profile_row row);

/* Removes the rows that @keep refuses, and shrinks. Without memory it changes nothing. */
int row_table_filter(struct row_table *table,
		     bool (*keep)(const struct profile_row *row, void *context), void *context);

/*
 * Visits about @n_rows rows, from the hash @cursor on, which is 0 at first. Returns the next
 * cursor, which is ROW_HASH_END after the last page.
 */
uint64_t row_table_page(const struct row_table *table, uint64_t cursor, size_t n_rows,
			void (*visit)(const struct profile_row *row, void *context), void *context);

#define FOR_EACH_ROW(table, row) \
	for (struct profile_row *row = (table)->slots; \
	     row && row < (table)->slots + (table)->n_slots; row++) \
		if (row->word)
