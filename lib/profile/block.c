#include "profile/block.h"

#include <zstd.h>

#include "profile/epoch.h"
#include "profile/sections.h"

/* Higher levels gain a few percent on these streams of small numbers, at twice the time. */
#define COMPRESSION_LEVEL 1
/* A negative level leaves out Huffman coding. */
#define QUICK_COMPRESSION_LEVEL (-1)
#define FRAME_MAX_BYTES (UINT64_C(1) << 30)
#define EPOCH_MIN_BYTES (3 + N_PARTS)

/* A block ends with this, and its directory lies just before. */
struct trailer {
	uint32_t directory_size;
	uint32_t version;
};

struct writer {
	ZSTD_CCtx *zstd;
	struct buffer *out;
	struct buffer directory;
	struct buffer sections[N_SECTIONS];
};

static void free_sections(struct buffer sections[N_SECTIONS])
{
	for (size_t i = 0; i < N_SECTIONS; i++)
		buffer_deinit(&sections[i]);
}

static void writer_deinit(struct writer *writer)
{
	ZSTD_freeCCtx(writer->zstd);
	buffer_deinit(&writer->directory);
	free_sections(writer->sections);
}

/* Appends @content as a zstd frame, and returns its size. Empty content takes no frame. */
static size_t write_frame(struct writer *writer, const struct buffer *content)
{
	size_t bound = ZSTD_compressBound(content->size), size;
	struct buffer *out = writer->out;

	out->failed |= content->failed || content->size > FRAME_MAX_BYTES;
	if (content->size == 0 || out->failed || !buffer_room(out, bound))
		return 0;
	size = ZSTD_compress2(writer->zstd, out->bytes + out->size, bound, content->bytes,
			      content->size);
	out->failed |= ZSTD_isError(size);
	out->size += out->failed ? 0 : size;
	return size;
}

static void write_epochs(struct writer *writer, const struct table *table)
{
	struct buffer *directory = &writer->directory;
	int64_t last_ms = 0;

	buffer_varint(directory, table->n_epochs);
	for (size_t i = 0; i < table->n_epochs; i++) {
		const struct epoch *epoch = &table->epochs[i];

		buffer_varint(directory,
			      zigzag(epoch->start_ms - EXCHANGE(last_ms, epoch->start_ms)));
		buffer_varint(directory, epoch->end_ms - epoch->start_ms);
		buffer_varint(directory, 2 * (uint64_t)epoch->n_inner + epoch->is_thin);
		for (enum part part = 0; part < N_PARTS; part++)
			buffer_varint(directory, write_frame(writer, &epoch->parts[part]));
	}
}

static int write_block(const struct table *table, int level, struct buffer *out)
{
	CLEANUP(writer_deinit) struct writer writer = { ZSTD_createCCtx(), out };
	struct trailer trailer = { .version = BLOCK_VERSION };

	if (!writer.zstd)
		return -ENOMEM;
	ZSTD_CCtx_setParameter(writer.zstd, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(writer.zstd, ZSTD_c_checksumFlag, 1);

	buffer_varint(&writer.directory, table->measured);
	buffer_varint(&writer.directory, table->flags);
	buffer_varint(&writer.directory, table->architecture);
	sections_encode(table, writer.sections);
	for (size_t i = 0; i < N_SECTIONS; i++) {
		buffer_varint(&writer.directory, write_frame(&writer, &writer.sections[i]));
		buffer_deinit(&writer.sections[i]);
	}
	write_epochs(&writer, table);

	trailer.directory_size = write_frame(&writer, &writer.directory);
	buffer_append(out, &trailer, sizeof(trailer));
	return out->failed ? -ENOMEM : 0;
}

int block_write(const struct table *table, struct buffer *out)
{
	return write_block(table, COMPRESSION_LEVEL, out);
}

int block_write_quickly(const struct table *table, struct buffer *out)
{
	return write_block(table, QUICK_COMPRESSION_LEVEL, out);
}

struct block_reader {
	struct block_source source;
	struct table *table;
	ZSTD_DCtx *zstd;
	struct buffer compressed;
	struct buffer content;
	struct buffer sections[N_SECTIONS];
};

void block_reader_free(struct block_reader *reader)
{
	if (!reader)
		return;
	table_free(reader->table);
	ZSTD_freeDCtx(reader->zstd);
	buffer_deinit(&reader->compressed);
	buffer_deinit(&reader->content);
	free_sections(reader->sections);
	free(reader);
}

static int fetch(struct block_reader *reader, uint64_t offset, uint64_t size, const uint8_t **ret)
{
	const struct block_source *source = &reader->source;
	uint8_t *room;

	if (offset > source->size || size > source->size - offset)
		return -EBADMSG;
	if (source->bytes) {
		*ret = source->bytes + offset;
		return 0;
	}
	*ret = room = buffer_room(&reader->compressed, size);
	return room ? source->read(source->context, offset, size, room) : -ENOMEM;
}

static int read_frame(struct block_reader *reader, uint64_t offset, uint64_t size,
		      struct buffer *content)
{
	unsigned long long content_size;
	const uint8_t *frame;
	int r;

	content->size = 0;
	if (size == 0)
		return 0;
	r = fetch(reader, offset, size, &frame);
	if (r < 0)
		return r;

	/* A zstd block of 4 bytes yields at most ZSTD_BLOCKSIZE_MAX, so a larger claim is false. */
	content_size = ZSTD_getFrameContentSize(frame, size);
	if (content_size > MIN(FRAME_MAX_BYTES, size / 4 * ZSTD_BLOCKSIZE_MAX))
		return -EBADMSG;
	if (!buffer_room(content, content_size))
		return -ENOMEM;
	if (ZSTD_decompressDCtx(reader->zstd, content->bytes, content_size, frame, size) !=
	    content_size)
		return -EBADMSG;
	content->size = content_size;
	return 0;
}

static int read_directory(struct block_reader *reader)
{
	uint64_t end = reader->source.size - sizeof(struct trailer);
	struct trailer trailer;
	const uint8_t *bytes;
	int r = fetch(reader, end, sizeof(trailer), &bytes);

	if (r < 0)
		return r;
	memcpy(&trailer, bytes, sizeof(trailer));
	if (trailer.version > BLOCK_VERSION && trailer.version <= UINT16_MAX)
		return -EPROTONOSUPPORT;
	if (trailer.version != BLOCK_VERSION)
		return -EBADMSG;
	return read_frame(reader, end - trailer.directory_size, trailer.directory_size,
			  &reader->content);
}

static int read_epochs(struct table *table, struct bytes *directory, uint64_t offset)
{
	size_t n = bytes_below(directory, directory->left / EPOCH_MIN_BYTES + 1);
	uint64_t start_ms = 0;

	if (RESERVE(table->epochs, table->epochs_capacity, n) < 0)
		return -ENOMEM;
	for (; table->n_epochs < n; table->n_epochs++) {
		struct epoch epoch = { .offsets = { offset } };
		uint64_t word;

		start_ms += unzigzag(bytes_varint(directory));
		if (start_ms >= TIME_MAX_MS)
			return -EBADMSG;
		epoch.start_ms = start_ms;
		epoch.end_ms = start_ms + bytes_below(directory, TIME_MAX_MS - start_ms);
		word = bytes_below(directory, 2 * (n - table->n_epochs));
		epoch.n_inner = word / 2;
		epoch.is_thin = word % 2;
		for (enum part part = 0; part < N_PARTS; part++)
			epoch.offsets[part + 1] = offset += bytes_below(directory, UINT32_MAX);
		if (epoch.end_ms == epoch.start_ms)
			return -EBADMSG;
		table->epochs[table->n_epochs] = epoch;
	}
	return directory->overrun ? -EBADMSG : 0;
}

static int read_table(struct block_reader *reader, unsigned int parts)
{
	struct bytes directory = buffer_bytes(&reader->content);
	struct table *table = reader->table;
	uint64_t offset = 0;
	int r = 0;

	table->measured = bytes_varint(&directory);
	table->flags = bytes_varint(&directory);
	table->architecture = bytes_below(&directory, UINT32_MAX);
	for (size_t i = 0; r == 0 && i < N_SECTIONS; i++) {
		uint64_t size = bytes_below(&directory, UINT32_MAX);

		if (i < sections_needed(parts))
			r = read_frame(reader, offset, size, &reader->sections[i]);
		offset += size;
	}

	r = r ?: read_epochs(table, &directory, offset);
	r = r ?: sections_decode(table, reader->sections, parts);
	free_sections(reader->sections);
	return r == 0 && table->architecture >= MAX(table->texts.buffer.size, 1) ? -EBADMSG : r;
}

int block_reader_new(struct block_source source, unsigned int parts, struct block_reader **ret)
{
	CLEANUP(block_reader_freep) struct block_reader *reader = calloc(1, sizeof(*reader));
	int r;

	if (!reader)
		return -ENOMEM;
	reader->source = source;
	reader->table = table_new();
	reader->zstd = ZSTD_createDCtx();
	if (!reader->table || !reader->zstd)
		return -ENOMEM;

	r = read_directory(reader) ?: read_table(reader, parts);
	if (r < 0)
		return r;
	*ret = TAKE(reader);
	return 0;
}

const struct table *block_reader_table(const struct block_reader *reader)
{
	return reader->table;
}

int block_reader_part(struct block_reader *reader, const struct epoch *epoch, enum part part,
		      struct bytes *ret)
{
	int r = read_frame(reader, epoch->offsets[part],
			   epoch->offsets[part + 1] - epoch->offsets[part], &reader->content);

	*ret = buffer_bytes(&reader->content);
	return r;
}

int block_reader_check(struct block_reader *reader)
{
	struct bytes bytes;
	int r = 0;

	for (size_t i = 0; i < reader->table->n_epochs; i++)
		for (enum part part = 0; part < N_PARTS; part++)
			r = r ?: block_reader_part(reader, &reader->table->epochs[i], part, &bytes);
	return r;
}
