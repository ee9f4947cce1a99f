#include "symbols/symbol_table.h"

#include <lz4.h>
#include <sys/stat.h>

#include "base/search.h"

#define SYMBOLS_PER_GROUP 16
#define NO_BLOCK UINT32_MAX

/* No whole page fits in a smaller gap. */
#define TRACE_GAP_BYTES 4096

static const struct symbol_group *groups_of(const struct symbol_table *table)
{
	return (const struct symbol_group *)table->groups.bytes;
}

static inline bool cursor_next(struct symbol_cursor *cursor)
{
	const struct symbol_table *table = cursor->table;
	struct symbol *symbol = &cursor->symbol;

	if (cursor->n_read == table->n_symbols) {
		*symbol = (struct symbol){};
		return false;
	}
	if (cursor->n_read % SYMBOLS_PER_GROUP == 0) {
		struct symbol_group group = groups_of(table)[cursor->n_read / SYMBOLS_PER_GROUP];

		*symbol = (struct symbol){ group.start };
		cursor->varints = (struct bytes){ table->varints.bytes + group.position,
						  table->varints.size - group.position };
	}
	cursor->n_read++;
	symbol->start = symbol_end(symbol) + bytes_varint(&cursor->varints);
	symbol->size = bytes_varint(&cursor->varints);
	symbol->name += unzigzag(bytes_varint(&cursor->varints));
	return true;
}

bool symbol_cursor_next(struct symbol_cursor *cursor)
{
	return cursor_next(cursor);
}

/* The first symbol that ends above @address, or none. @ret_gap_start is the end of the one before.
 */
static struct symbol find_next(const struct symbol_table *table, uint64_t address,
			       uint64_t *ret_gap_start)
{
	size_t n_groups = howmany(table->n_symbols, SYMBOLS_PER_GROUP);
	const struct symbol_group *groups = groups_of(table);
	struct symbol_cursor cursor = { table };

	if (n_groups > 0)
		cursor.n_read = (LAST_AT_MOST(groups, n_groups, start, address) - groups) *
				SYMBOLS_PER_GROUP;
	*ret_gap_start = 0;
	while (cursor_next(&cursor) && symbol_end(&cursor.symbol) <= address)
		*ret_gap_start = symbol_end(&cursor.symbol);
	return cursor.symbol;
}

struct symbol symbol_table_find(const struct symbol_table *table, uint64_t address,
				struct extent *extent)
{
	struct extent same = { .end = UINT64_MAX };
	struct symbol symbol = find_next(table, address, &same.start);

	if (symbol.size > 0 && symbol.start <= address)
		same = (struct extent){ symbol.start, symbol_end(&symbol) };
	else if (symbol.size > 0)
		same.end = EXCHANGE(symbol, (struct symbol){}).start;

	if (extent)
		*extent = (struct extent){ MAX(extent->start, same.start),
					   MIN(extent->end, same.end) };
	return symbol;
}

bool symbol_table_overlaps(const struct symbol_table *table, uint64_t start, uint64_t end)
{
	struct symbol symbol = find_next(table, start, &(uint64_t){ 0 });

	return start < end && symbol.size > 0 && symbol.start < end;
}

static size_t table_bytes(const struct symbol_table *table)
{
	return sizeof(*table) + table->groups.size + table->varints.size;
}

struct symbol_table *symbol_table_ref(struct symbol_table *table)
{
	table->n_refs++;
	return table;
}

/* A table in the making. It holds no names yet. */
struct packer {
	struct symbol_table table;
	struct symbol last;
};

static struct packer packer_make(struct name_store *names, uid_t payer)
{
	return (struct packer){ .table = { 1, names, payer } };
}

static void packer_deinit(struct packer *packer)
{
	buffer_deinit(&packer->table.groups);
	buffer_deinit(&packer->table.varints);
}

void symbol_table_unref(struct symbol_table *table)
{
	if (!table || --table->n_refs > 0)
		return;
	for (struct symbol_cursor cursor = { table }; cursor_next(&cursor);)
		name_unref(table->names, cursor.symbol.name);
	cap_refund(table->names->cap, table->payer, table_bytes(table));
	buffer_deinit(&table->groups);
	buffer_deinit(&table->varints);
	free(table);
}

/* @symbol lies above all that have been added. */
static void packer_add(struct packer *packer, struct symbol symbol)
{
	struct symbol_table *table = &packer->table;
	uint8_t *to = buffer_room(&table->varints, 3 * VARINT_MAX_BYTES);
	struct symbol last = EXCHANGE(packer->last, symbol);

	if (!to)
		return;
	if (table->n_symbols++ % SYMBOLS_PER_GROUP == 0) {
		struct symbol_group group = { symbol.start, table->varints.size };

		buffer_append(&table->groups, &group, sizeof(group));
		last = (struct symbol){ symbol.start };
	}
	to = varint_put(to, symbol.start - symbol_end(&last));
	to = varint_put(to, symbol.size);
	buffer_end_at(&table->varints, varint_put(to, zigzag((uint64_t)symbol.name - last.name)));
}

static struct buffer take_fitted(struct buffer *buffer)
{
	size_t size = buffer->size;

	return (struct buffer){ buffer_take(buffer), size, size };
}

/* The table is allowed past the cap, since it may replace others. Returns NULL without memory. */
static struct symbol_table *packer_finish(struct packer *packer)
{
	struct symbol_table *made = &packer->table, *table;

	table = made->groups.failed || made->varints.failed ? NULL : malloc(sizeof(*table));
	if (!table)
		return NULL;
	*table = *made;
	for (struct symbol_cursor cursor = { made }; cursor_next(&cursor);)
		name_ref(made->names, cursor.symbol.name);
	table->groups = take_fitted(&made->groups);
	table->varints = take_fitted(&made->varints);
	cap_charge(table->names->cap, table->payer, table_bytes(table));
	return table;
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

/* A table's file, while it is being read. */
struct loading {
	struct name_store *names;
	uid_t payer;
	int fd;
	struct table_trailer trailer;
	struct symbol *symbols;
	uint32_t *block_sizes;
	/* By the file's block: first whether a symbol uses it, then its number in `names`. */
	uint32_t *blocks;
	size_t n_blocks_tried;
	size_t n_bytes; /* As counted against the cap. */
};

static void loading_deinit(struct loading *loading)
{
	for (size_t i = 0; i < loading->n_blocks_tried; i++)
		if (loading->blocks[i] != NO_BLOCK)
			name_unref(loading->names, loading->blocks[i] << NAME_INDEX_BITS);
	cap_refund(loading->names->cap, loading->payer, loading->n_bytes);
	free(loading->symbols);
	free(loading->block_sizes);
	free(loading->blocks);
}

static int read_arrays(struct loading *loading)
{
	const struct table_trailer *trailer = &loading->trailer;
	size_t n_symbol_bytes = trailer->n_symbols * sizeof(struct symbol);

	if (!cap_take_for(loading->names->cap, loading->payer, n_symbol_bytes))
		return -ENOSPC;
	loading->n_bytes = n_symbol_bytes;
	loading->symbols = malloc(n_symbol_bytes + 1);
	loading->block_sizes = calloc(trailer->n_blocks + 1UL, sizeof(uint32_t));
	loading->blocks = calloc(trailer->n_blocks + 1UL, sizeof(uint32_t));
	if (!loading->symbols || !loading->block_sizes || !loading->blocks)
		return -ENOMEM;
	return read_exactly(loading->fd, loading->symbols, n_symbol_bytes, trailer->n_block_bytes)
		       ?: read_exactly(loading->fd, loading->block_sizes,
				       trailer->n_blocks * sizeof(uint32_t),
				       trailer->n_block_bytes + n_symbol_bytes);
}

static int check_symbols(struct loading *loading)
{
	uint64_t previous_end = 0;

	for (size_t i = 0; i < loading->trailer.n_symbols; i++) {
		const struct symbol *symbol = &loading->symbols[i];

		if (symbol->start < previous_end || symbol_end(symbol) <= symbol->start ||
		    symbol->name >> NAME_INDEX_BITS >= loading->trailer.n_blocks)
			return -EBADMSG;
		loading->blocks[symbol->name >> NAME_INDEX_BITS] = true;
		previous_end = symbol_end(symbol);
	}
	return 0;
}

/* Returns the block's number in `names`, with one reference. */
static int load_block(const struct loading *loading, uint64_t offset, uint32_t size)
{
	CLEANUP(freep) char *packed = NULL;

	if (size == 0 || size > LZ4_COMPRESSBOUND(NAME_BLOCK_MAX_BYTES))
		return -EBADMSG;
	packed = malloc(size);
	if (!packed)
		return -ENOMEM;
	return read_exactly(loading->fd, packed, size, offset)
		       ?: name_store_add_block(loading->names, loading->payer, TAKE(packed), size);
}

static int load_used_blocks(struct loading *loading)
{
	uint64_t offset = 0;

	for (size_t i = 0; i < loading->trailer.n_blocks; offset += loading->block_sizes[i++]) {
		bool is_used = loading->blocks[i];
		int r = is_used ? load_block(loading, offset, loading->block_sizes[i]) : 0;

		if (r < 0)
			return r;
		loading->blocks[loading->n_blocks_tried++] = is_used ? (uint32_t)r : NO_BLOCK;
	}
	return 0;
}

static int finish_into(struct packer *packer, struct symbol_table **ret)
{
	struct symbol_table *table = packer_finish(packer);

	if (!table)
		return -ENOMEM;
	*ret = table;
	return 0;
}

int symbol_table_load(struct name_store *names, uid_t payer, int fd, struct symbol_table **ret)
{
	CLEANUP(loading_deinit) struct loading loading = { names, payer, fd };
	CLEANUP(packer_deinit) struct packer packer = packer_make(names, payer);
	int r = read_trailer(fd, &loading.trailer);

	r = r ?: read_arrays(&loading);
	r = r ?: check_symbols(&loading);
	r = r ?: load_used_blocks(&loading);
	if (r != 0)
		return r;

	for (size_t i = 0; i < loading.trailer.n_symbols; i++) {
		struct symbol symbol = loading.symbols[i];

		symbol.name = loading.blocks[symbol.name >> NAME_INDEX_BITS] << NAME_INDEX_BITS |
			      symbol.name % NAMES_PER_BLOCK;
		packer_add(&packer, symbol);
	}
	return finish_into(&packer, ret);
}

struct symbol_table *symbol_table_of_one(struct name_store *names, uid_t payer,
					 struct symbol symbol)
{
	CLEANUP(packer_deinit) struct packer packer = packer_make(names, payer);

	packer_add(&packer, symbol);
	return packer_finish(&packer);
}

int symbol_table_merge(const struct symbol_table *older, const struct symbol_table *newer,
		       struct symbol_table **ret)
{
	struct symbol_cursor old = { older }, young = { newer };
	bool has_old = cursor_next(&old), has_young = cursor_next(&young);
	CLEANUP(packer_deinit) struct packer packer = packer_make(newer->names, newer->payer);

	while (has_old || has_young) {
		uint64_t start =
			has_old ? MAX(old.symbol.start, symbol_end(&packer.last)) : UINT64_MAX;
		uint64_t end =
			MIN(symbol_end(&old.symbol), has_young ? young.symbol.start : UINT64_MAX);

		if (has_old && start >= symbol_end(&old.symbol)) {
			has_old = cursor_next(&old);
		} else if (has_young && young.symbol.start <= start) {
			packer_add(&packer, young.symbol);
			has_young = cursor_next(&young);
		} else {
			packer_add(&packer, (struct symbol){ start, end - start, old.symbol.name });
		}
	}
	return finish_into(&packer, ret);
}

/* The traces share one name, so that they keep only one block of names alive. */
static void split_symbols(const struct symbol_table *table, symbol_filter_fn keeps,
			  const void *context, struct packer *kept, struct packer *traces)
{
	struct symbol trace = {};

	for (struct symbol_cursor cursor = { table }; cursor_next(&cursor);) {
		const struct symbol *symbol = &cursor.symbol;

		if (keeps(symbol, context)) {
			packer_add(kept, *symbol);
		} else if (trace.size == 0) {
			trace = *symbol;
		} else if (symbol->start - symbol_end(&trace) < TRACE_GAP_BYTES &&
			   symbol_end(symbol) - trace.start <= UINT32_MAX) {
			trace.size = symbol_end(symbol) - trace.start;
		} else {
			packer_add(traces, trace);
			trace = (struct symbol){ symbol->start, symbol->size, trace.name };
		}
	}
	if (trace.size > 0)
		packer_add(traces, trace);
}

int symbol_table_split(struct symbol_table *table, symbol_filter_fn keeps, const void *context,
		       struct symbol_table **ret_kept, struct symbol_table **ret_traces)
{
	CLEANUP(symbol_table_unrefp) struct symbol_table *kept = NULL, *traces = NULL;
	CLEANUP(packer_deinit) struct packer keeping = packer_make(table->names, table->payer);
	CLEANUP(packer_deinit) struct packer tracing = keeping;

	split_symbols(table, keeps, context, &keeping, &tracing);
	traces = packer_finish(&tracing);
	if (traces)
		kept = traces->n_symbols > 0 ? packer_finish(&keeping) : symbol_table_ref(table);
	if (!kept)
		return -ENOMEM;
	*ret_kept = TAKE(kept);
	*ret_traces = TAKE(traces);
	return 0;
}
