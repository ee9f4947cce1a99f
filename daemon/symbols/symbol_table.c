#include "symbols/symbol_table.h"

#include <lz4.h>
#include <sys/stat.h>

#define NO_BLOCK UINT32_MAX

static size_t table_bytes(size_t n_symbols)
{
	return sizeof(struct symbol_table) + n_symbols * sizeof(struct symbol);
}

struct symbol_table *symbol_table_ref(struct symbol_table *table)
{
	table->n_refs++;
	return table;
}

void symbol_table_unref(struct symbol_table *table)
{
	if (!table || --table->n_refs > 0)
		return;
	for (size_t i = 0; i < table->n_symbols; i++)
		name_unref(table->names, table->symbols[i].name);
	table->names->cap->used -= table_bytes(table->n_symbols);
	free(table);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *base = table->symbols;
	size_t n = table->n_symbols;

	if (n == 0)
		return NULL;
	for (; n > 1; n -= n / 2)
		base = base[n / 2].start <= address ? base + n / 2 : base;
	return address - base->start < base->size ? base : NULL;
}

static int read_exactly(int fd, void *buffer, size_t size, uint64_t offset)
{
	return pread(fd, buffer, size, offset) == (ssize_t)size ? 0 : -EBADMSG;
}

static int read_trailer(int fd, struct table_trailer *ret)
{
	struct stat st;

	if (fstat(fd, &st) < 0 ||
	    read_exactly(fd, ret, sizeof(*ret), st.st_size - sizeof(*ret)) < 0 ||
	    ret->n_block_bytes > (uint64_t)st.st_size)
		return -EBADMSG;
	return (uint64_t)st.st_size == ret->n_block_bytes + ret->n_symbols * sizeof(struct symbol) +
					       ret->n_blocks * sizeof(uint32_t) + sizeof(*ret)
		       ? 0
		       : -EBADMSG;
}

static int count_references(const struct symbol_table *table, uint32_t *n_refs, size_t n_blocks)
{
	uint64_t previous_end = 0;

	for (size_t i = 0; i < table->n_symbols; i++) {
		const struct symbol *symbol = &table->symbols[i];

		if (symbol->start < previous_end || symbol_end(symbol) <= symbol->start ||
		    symbol->name >> NAME_INDEX_BITS >= n_blocks)
			return -EBADMSG;
		n_refs[symbol->name >> NAME_INDEX_BITS]++;
		previous_end = symbol_end(symbol);
	}
	return 0;
}

static int load_block(struct name_store *names, int fd, uint64_t offset, uint32_t size,
		      uint32_t n_refs)
{
	CLEANUP(freep) char *packed = NULL;

	if (size == 0 || size > LZ4_COMPRESSBOUND(NAME_BLOCK_MAX_BYTES))
		return -EBADMSG;
	packed = malloc(size);
	if (!packed)
		return -ENOMEM;
	return read_exactly(fd, packed, size, offset)
		       ?: name_store_add_block(names, TAKE(packed), size, n_refs);
}

/* Loads the blocks that @table uses, and gives its symbols their names' ids in the store. */
static int load_names(struct symbol_table *table, int fd, const struct table_trailer *trailer)
{
	size_t n_blocks = trailer->n_blocks, n_kept = 0;
	CLEANUP(freep) uint32_t *sizes = calloc(n_blocks + 1, sizeof(*sizes));
	CLEANUP(freep) uint32_t *blocks = calloc(n_blocks + 1, sizeof(*blocks));
	uint64_t offset = 0;
	int r = sizes && blocks ? 0 : -ENOMEM;

	r = r
		    ?: read_exactly(fd, sizes, n_blocks * sizeof(*sizes),
				    trailer->n_block_bytes +
					    table->n_symbols * sizeof(struct symbol));
	r = r ?: count_references(table, blocks, n_blocks);
	if (r < 0) {
		table->n_symbols = 0;
		return r;
	}

	for (size_t i = 0; i < n_blocks; offset += sizes[i++]) {
		bool wanted = r >= 0 && blocks[i] > 0;

		if (wanted)
			r = load_block(table->names, fd, offset, sizes[i], blocks[i]);
		blocks[i] = wanted && r >= 0 ? (uint32_t)r : NO_BLOCK;
	}

	/* After a failure, just the symbols that hold a reference remain, ready to be freed. */
	for (size_t i = 0; i < table->n_symbols; i++) {
		struct symbol symbol = table->symbols[i];
		uint32_t block = blocks[symbol.name >> NAME_INDEX_BITS];

		symbol.name = block << NAME_INDEX_BITS | symbol.name % NAMES_PER_BLOCK;
		if (block != NO_BLOCK)
			table->symbols[n_kept++] = symbol;
	}
	table->n_symbols = n_kept;
	return MIN(r, 0);
}

int symbol_table_load(struct name_store *names, int fd, struct symbol_table **ret)
{
	CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;
	struct table_trailer trailer;
	size_t bytes;
	int r;

	r = read_trailer(fd, &trailer);
	if (r < 0)
		return r;
	bytes = table_bytes(trailer.n_symbols);
	if (!cap_take(names->cap, bytes))
		return -ENOSPC;

	table = malloc(bytes);
	if (!table) {
		names->cap->used -= bytes;
		return -ENOMEM;
	}
	*table = (struct symbol_table){ .n_refs = 1, .names = names };
	r = read_exactly(fd, table->symbols, bytes - sizeof(*table), trailer.n_block_bytes);
	if (r == 0) {
		table->n_symbols = trailer.n_symbols;
		r = load_names(table, fd, &trailer);
	}
	names->cap->used -= bytes - table_bytes(table->n_symbols);
	if (r < 0)
		return r;

	*ret = TAKE(table);
	return 0;
}

/* Writes the merged symbols to @out unless it is NULL, and returns their number. */
static size_t merge_symbols(const struct symbol_table *older, const struct symbol_table *newer,
			    struct symbol *out)
{
	const struct symbol *old = older->symbols, *old_end = old + older->n_symbols;
	const struct symbol *young = newer->symbols, *young_end = young + newer->n_symbols;
	uint64_t done = 0;
	size_t n = 0;

	while (old < old_end || young < young_end) {
		uint64_t start = old < old_end ? MAX(old->start, done) : UINT64_MAX;
		struct symbol piece;

		if (old < old_end && start >= symbol_end(old)) {
			old++;
			continue;
		}
		if (young < young_end && young->start <= start) {
			piece = *young++;
		} else {
			uint64_t end =
				MIN(symbol_end(old), young < young_end ? young->start : UINT64_MAX);

			piece = (struct symbol){ start, end - start, old->name };
		}
		done = symbol_end(&piece);
		if (out)
			out[n] = piece;
		n++;
	}
	return n;
}

int symbol_table_merge(const struct symbol_table *older, const struct symbol_table *newer,
		       struct symbol_table **ret)
{
	size_t n_symbols = merge_symbols(older, newer, NULL);
	struct symbol_table *table = malloc(table_bytes(n_symbols));

	if (!table)
		return -ENOMEM;
	*table =
		(struct symbol_table){ .n_refs = 1, .names = newer->names, .n_symbols = n_symbols };
	merge_symbols(older, newer, table->symbols);
	for (size_t i = 0; i < n_symbols; i++)
		name_ref(table->names, table->symbols[i].name);

	/* It replaces the two, so it is allowed past the cap. */
	table->names->cap->used += table_bytes(n_symbols);
	*ret = table;
	return 0;
}
