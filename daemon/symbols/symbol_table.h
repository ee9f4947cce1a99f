/*
 * Named address ranges, sorted and disjoint. A table never changes, so it can be shared.
 *
 * A symbol takes about 6 bytes. Symbols come in groups, which are found by binary search. Within a
 * group each is three varints: the gap after the one before, its size, and the step in its name.
 *
 * Tables are made in the sandbox, by table_writer.h, and come to the daemon as a file: the name
 * blocks, the symbols, each block's size as a uint32_t, and a struct table_trailer.
 */
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"
#include "symbols/name_store.h"

/* One with a size of 0 stands for none. */
struct symbol {
	uint64_t start;
	uint32_t size;
	uint32_t name;
};

struct table_trailer {
	uint64_t n_block_bytes;
	uint32_t n_blocks;
	uint32_t n_symbols;
};

struct symbol_group {
	uint64_t start;	 /* Of its first symbol. */
	size_t position; /* Of its varints. */
};

struct symbol_table {
	unsigned int n_refs;
	struct name_store *names;
	uid_t payer; /* Whose share of the store's cap it counts against. */
	size_t n_symbols;
	struct buffer groups;
	struct buffer varints;
};

/* Goes through a table in order. */
struct symbol_cursor {
	const struct symbol_table *table;
	size_t n_read;
	struct bytes varints;
	struct symbol symbol;
};

/* Puts the next one into `symbol`. Returns false at the end. A cursor starts as { table }. */
bool symbol_cursor_next(struct symbol_cursor *cursor);

static inline uint64_t symbol_end(const struct symbol *symbol)
{
	return symbol->start + symbol->size;
}

/* Trusts nothing in @fd. Returns 0, -EBADMSG, -ENOMEM, or -ENOSPC at the store's cap. */
int symbol_table_load(struct name_store *names, uid_t payer, int fd, struct symbol_table **ret);

/* @symbol's name is in @names already. Returns NULL without memory. */
struct symbol_table *symbol_table_of_one(struct name_store *names, uid_t payer,
					 struct symbol symbol);

/* All of @newer, and whatever of @older it leaves uncovered. */
int symbol_table_merge(const struct symbol_table *older, const struct symbol_table *newer,
		       struct symbol_table **ret);

typedef bool (*symbol_filter_fn)(const struct symbol *symbol, const void *context);

/*
 * Makes a table of the symbols that @keeps, and a table of traces: the address ranges of the other
 * symbols, with neighbours joined and meaningless names.
 */
int symbol_table_split(struct symbol_table *table, symbol_filter_fn keeps, const void *context,
		       struct symbol_table **ret_kept, struct symbol_table **ret_traces);

struct symbol_table *symbol_table_ref(struct symbol_table *table);
void symbol_table_unref(struct symbol_table *table);
DEFINE_CLEANUP(struct symbol_table *, symbol_table_unref)

/* Addresses from `start` to before `end`. */
struct extent {
	uint64_t start;
	uint64_t end;
};

/* The symbol at @address, or none. Narrows @extent, unless NULL, to where the answer is the same.
 */
struct symbol symbol_table_find(const struct symbol_table *table, uint64_t address,
				struct extent *extent);

bool symbol_table_overlaps(const struct symbol_table *table, uint64_t start, uint64_t end);
