/*
 * Named address ranges, sorted and disjoint. A table never changes, so it can be shared.
 *
 * Tables are made in the sandbox, by table_writer.h, and come to the daemon as a file: the name
 * blocks, the symbols, each block's size as a uint32_t, and a struct table_trailer.
 */
#pragma once

#include "symbols/name_store.h"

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

struct symbol_table {
	unsigned int n_refs;
	struct name_store *names;
	size_t n_symbols;
	struct symbol symbols[];
};

static inline uint64_t symbol_end(const struct symbol *symbol)
{
	return symbol->start + symbol->size;
}

/* Trusts nothing in @fd. Returns 0, -EBADMSG, -ENOMEM, or -ENOSPC at the store's cap. */
int symbol_table_load(struct name_store *names, int fd, struct symbol_table **ret);

/* @symbol's name is in @names already. Returns NULL without memory. */
struct symbol_table *symbol_table_of_one(struct name_store *names, struct symbol symbol);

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

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

/* Addresses from `start` to before `end`. */
struct extent {
	uint64_t start;
	uint64_t end;
};

/* Like symbol_table_find(). It also narrows @extent to where the answer would be the same. */
const struct symbol *symbol_table_find_within(const struct symbol_table *table, uint64_t address,
					      struct extent *extent);

bool symbol_table_overlaps(const struct symbol_table *table, uint64_t start, uint64_t end);
