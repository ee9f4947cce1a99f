#include "symbols/table_writer.h"

#include <lz4.h>
#include <stddef.h>

#include "base/radix.h"

#define OUTPUT_BYTES (96 << 10)

_Static_assert(OUTPUT_BYTES >= LZ4_COMPRESSBOUND(NAME_BLOCK_MAX_BYTES), "a block fits");

struct table_writer {
	int fd;
	struct table_trailer trailer;
	struct symbol *symbols; /* Their names' ids rise in the order of adding. */
	size_t n_symbols, symbols_capacity;
	uint32_t *block_sizes;
	size_t blocks_capacity;
	size_t n_names, text_size, output_size;
	char text[NAME_BLOCK_MAX_BYTES];
	char output[OUTPUT_BYTES];
};

struct table_writer *table_writer_new(int fd)
{
	struct table_writer *writer = malloc(sizeof(*writer));

	if (writer) {
		memset(writer, 0, offsetof(struct table_writer, text));
		writer->fd = fd;
	}
	return writer;
}

void table_writer_free(struct table_writer *writer)
{
	if (!writer)
		return;
	free(writer->symbols);
	free(writer->block_sizes);
	free(writer);
}

static int write_all(int fd, const void *data, size_t size)
{
	ssize_t written = size ? write(fd, data, size) : 0;

	return written < 0 ? -errno : (size_t)written < size ? -ENOSPC : 0;
}

/* Makes room for @size bytes of output. */
static int make_room(struct table_writer *writer, size_t size)
{
	if (OUTPUT_BYTES - writer->output_size >= size)
		return 0;
	return write_all(writer->fd, writer->output, EXCHANGE(writer->output_size, 0));
}

static int end_block(struct table_writer *writer)
{
	struct table_trailer *trailer = &writer->trailer;
	int bound = LZ4_compressBound(writer->text_size), size, r;

	if (trailer->n_blocks + 1 >= NAME_BLOCKS_MAX)
		return -ENOSPC;
	r = RESERVE(writer->block_sizes, writer->blocks_capacity, trailer->n_blocks + 1)
		    ?: make_room(writer, bound);
	if (r < 0)
		return r;

	size = LZ4_compress_default(writer->text, writer->output + writer->output_size,
				    writer->text_size, bound);
	writer->output_size += size;
	writer->block_sizes[trailer->n_blocks++] = size;
	trailer->n_block_bytes += size;
	writer->n_names = writer->text_size = 0;
	return 0;
}

int64_t table_writer_add_name(struct table_writer *writer, const char *name, size_t length)
{
	uint32_t id = writer->trailer.n_blocks << NAME_INDEX_BITS | writer->n_names;
	int r = 0;

	length = MIN(length, NAME_MAX_BYTES);
	*(char *)mempcpy(writer->text + writer->text_size, name, length) = '\0';
	writer->text_size += length + 1;
	if (++writer->n_names == NAMES_PER_BLOCK || writer->text_size >= NAME_BLOCK_TARGET_BYTES)
		r = end_block(writer);
	return r < 0 ? r : (int64_t)id;
}

int table_writer_add(struct table_writer *writer, uint64_t start, uint32_t size, const char *name,
		     size_t length)
{
	int64_t id = table_writer_add_name(writer, name, length);

	if (id < 0)
		return id;
	if (RESERVE(writer->symbols, writer->symbols_capacity, writer->n_symbols + 1) < 0)
		return -ENOMEM;
	writer->symbols[writer->n_symbols++] = (struct symbol){ start, size, id };
	return 0;
}

static int end_names(struct table_writer *writer)
{
	return writer->n_names > 0 ? end_block(writer) : 0;
}

/* The symbols that have begun, the last added on top. One that has ended is popped at the top. */
struct heap {
	struct symbol *items;
	size_t n, capacity;
};

static int heap_push(struct heap *heap, struct symbol symbol)
{
	size_t i;

	if (RESERVE(heap->items, heap->capacity, heap->n + 1) < 0)
		return -ENOMEM;
	for (i = heap->n++; i > 0 && heap->items[(i - 1) / 2].name < symbol.name; i = (i - 1) / 2)
		heap->items[i] = heap->items[(i - 1) / 2];
	heap->items[i] = symbol;
	return 0;
}

static void heap_pop(struct heap *heap)
{
	struct symbol last = heap->items[--heap->n];
	size_t i = 0;

	for (size_t child = 1; child < heap->n; i = child, child = 2 * i + 1) {
		child += child + 1 < heap->n &&
			 heap->items[child + 1].name > heap->items[child].name;
		if (heap->items[child].name < last.name)
			break;
		heap->items[i] = heap->items[child];
	}
	heap->items[i] = last;
}

static void heap_deinit(struct heap *heap)
{
	free(heap->items);
}

int table_writer_put(struct table_writer *writer, const struct symbol *symbol)
{
	int r = end_names(writer) ?: make_room(writer, sizeof(*symbol));

	if (r < 0 || symbol->size == 0)
		return r;
	memcpy(writer->output + writer->output_size, symbol, sizeof(*symbol));
	writer->output_size += sizeof(*symbol);
	writer->trailer.n_symbols++;
	return 0;
}

/* Sweeps upward, and writes each stretch under the newest symbol that covers it. */
static int write_visible_symbols(struct table_writer *writer)
{
	const struct symbol *next = writer->symbols;
	size_t n_left = writer->n_symbols;
	CLEANUP(heap_deinit) struct heap begun = {};
	struct symbol piece = {};
	uint64_t at = 0;
	int r = 0;

	while (r == 0 && (n_left > 0 || begun.n > 0)) {
		uint64_t end;

		if (begun.n == 0)
			at = next->start;
		for (; n_left > 0 && next->start == at; next++, n_left--)
			if (heap_push(&begun, *next) < 0)
				return -ENOMEM;

		end = MIN(symbol_end(&begun.items[0]), n_left > 0 ? next->start : UINT64_MAX);
		if (piece.name != begun.items[0].name || symbol_end(&piece) != at) {
			r = table_writer_put(writer, &piece);
			piece = (struct symbol){ .start = at, .name = begun.items[0].name };
		}
		piece.size = end - piece.start;

		at = end;
		while (begun.n > 0 && symbol_end(&begun.items[0]) <= at)
			heap_pop(&begun);
	}
	return r ?: table_writer_put(writer, &piece);
}

int table_writer_finish(struct table_writer *writer)
{
	const struct table_trailer *trailer = &writer->trailer;
	int r = RADIX_SORT(writer->symbols, writer->n_symbols, start);

	r = r ?: write_visible_symbols(writer);
	r = r ?: make_room(writer, OUTPUT_BYTES);
	r = r ?: write_all(writer->fd, writer->block_sizes, trailer->n_blocks * sizeof(uint32_t));
	return r ?: write_all(writer->fd, trailer, sizeof(*trailer));
}
