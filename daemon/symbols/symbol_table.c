#include "symbols/symbol_table.h"

#include <lz4.h>
#include <sys/stat.h>

#include "base/search.h"

#define NO_BLOCK UINT32_MAX

/* No whole page fits in a smaller gap. */
#define TRACE_GAP_BYTES 4096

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

/* The last symbol that starts at or below @address. */
static const struct symbol *find_below(const struct symbol_table *table, uint64_t address)
{
	if (table->n_symbols == 0 || table->symbols[0].start > address)
		return NULL;
	return LAST_AT_MOST(table->symbols, table->n_symbols, start, address);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbol = find_below(table, address);

	return symbol && address < symbol_end(symbol) ? symbol : NULL;
}

const struct symbol *symbol_table_find_within(const struct symbol_table *table, uint64_t address,
					      struct extent *extent)
{
	const struct symbol *below = find_below(table, address);
	const struct symbol *above = below ? below + 1 : table->symbols;

	if (below && address < symbol_end(below)) {
		extent->start = MAX(extent->start, below->start);
		extent->end = MIN(extent->end, symbol_end(below));
		return below;
	}
	if (below)
		extent->start = MAX(extent->start, symbol_end(below));
	if (above < table->symbols + table->n_symbols)
		extent->end = MIN(extent->end, above->start);
	return NULL;
}

bool symbol_table_overlaps(const struct symbol_table *table, uint64_t start, uint64_t end)
{
	const struct symbol *symbol = start < end ? find_below(table, end - 1) : NULL;

	return symbol && start < symbol_end(symbol);
}

static int read_exactly(int fd, void *buffer, size_t size, uint64_t offset)
{
	return pread(fd, buffer, size, offset) == (ssize_t)size ? 0 : -EBADMSG;
}

static int read_trailer(int fd, struct table_trailer *ret)
{
	struct stat st;
	uint64_t size;

	if (fstat(fd, &st) < 0 ||
	    read_exactly(fd, ret, sizeof(*ret), st.st_size - sizeof(*ret)) < 0 ||
	    ret->n_block_bytes > (uint64_t)st.st_size)
		return -EBADMSG;
	size = ret->n_block_bytes + ret->n_symbols * sizeof(struct symbol) +
	       ret->n_blocks * sizeof(uint32_t) + sizeof(*ret);
	return (uint64_t)st.st_size == size ? 0 : -EBADMSG;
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

	if (r == 0)
		r = read_exactly(fd, sizes, n_blocks * sizeof(*sizes),
				 trailer->n_block_bytes + table->n_symbols * sizeof(struct symbol));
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

/* A table that replaces others is allowed past the cap. Fill it, then call take_names(). */
static struct symbol_table *replacement_new(struct name_store *names, size_t n_symbols)
{
	struct symbol_table *table = malloc(table_bytes(n_symbols));

	if (table)
		*table = (struct symbol_table){ .n_refs = 1,
						.names = names,
						.n_symbols = n_symbols };
	return table;
}

static struct symbol_table *take_names(struct symbol_table *table)
{
	for (size_t i = 0; i < table->n_symbols; i++)
		name_ref(table->names, table->symbols[i].name);
	table->names->cap->used += table_bytes(table->n_symbols);
	return table;
}

struct symbol_table *symbol_table_of_one(struct name_store *names, struct symbol symbol)
{
	struct symbol_table *table = replacement_new(names, 1);

	if (table)
		table->symbols[0] = symbol;
	return table ? take_names(table) : NULL;
}

int symbol_table_merge(const struct symbol_table *older, const struct symbol_table *newer,
		       struct symbol_table **ret)
{
	struct symbol_table *table =
		replacement_new(newer->names, merge_symbols(older, newer, NULL));

	if (!table)
		return -ENOMEM;
	merge_symbols(older, newer, table->symbols);
	*ret = take_names(table);
	return 0;
}

/* One half of a split. While `out` is NULL, it only counts. */
struct half {
	struct symbol *out;
	size_t n;
};

static void half_add(struct half *half, struct symbol symbol)
{
	if (half->out)
		half->out[half->n] = symbol;
	half->n++;
}

/* The traces share one name, so that they keep only one block of names alive. */
static void split_symbols(const struct symbol_table *table, symbol_filter_fn keeps,
			  const void *context, struct half *kept, struct half *traces)
{
	struct symbol trace = {};

	for (size_t i = 0; i < table->n_symbols; i++) {
		const struct symbol *symbol = &table->symbols[i];

		if (keeps(symbol, context)) {
			half_add(kept, *symbol);
		} else if (trace.size > 0 && symbol->start - symbol_end(&trace) < TRACE_GAP_BYTES &&
			   symbol_end(symbol) - trace.start <= UINT32_MAX) {
			trace.size = symbol_end(symbol) - trace.start;
		} else {
			if (trace.size > 0)
				half_add(traces, trace);
			trace = (struct symbol){ symbol->start, symbol->size,
						 table->symbols[0].name };
		}
	}
	if (trace.size > 0)
		half_add(traces, trace);
}

int symbol_table_split(struct symbol_table *table, symbol_filter_fn keeps, const void *context,
		       struct symbol_table **ret_kept, struct symbol_table **ret_traces)
{
	CLEANUP(freep) struct symbol_table *kept = NULL, *traces = NULL;
	struct half n_kept = {}, n_traces = {};

	split_symbols(table, keeps, context, &n_kept, &n_traces);
	traces = replacement_new(table->names, n_traces.n);
	if (!traces)
		return -ENOMEM;

	if (n_traces.n > 0) {
		kept = replacement_new(table->names, n_kept.n);
		if (!kept)
			return -ENOMEM;
		split_symbols(table, keeps, context, &(struct half){ kept->symbols },
			      &(struct half){ traces->symbols });
	}
	*ret_kept = kept ? take_names(TAKE(kept)) : symbol_table_ref(table);
	*ret_traces = take_names(TAKE(traces));
	return 0;
}
