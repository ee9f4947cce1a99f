#include "source/perf_data/record_stream.h"

#include <signal.h>
#include <stdalign.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "source/live/ring.h"

/* Small enough to stay in the cache. */
#define BUFFER_SIZE (4 * RECORD_SIZE_MAX)

#define PREFETCH_RECORDS 8

/* A mapped file's pages are let go in steps of this size, one step behind the reading. */
#define RELEASE_STEP ((size_t)16 << 20)

struct buffer {
	uint8_t *bytes;
	size_t start;
	size_t end;
};

struct record_stream {
	int fd;
	uint64_t n_unread; /* Or UNTIL_END_OF_FILE. */
	uint64_t offset;   /* In the file, of the first byte of `raw` that has not been used. */
	uint64_t record_offset;
	uint64_t n_to_skip;
	const char *why;

	/* One zstd stream runs through all compressed records, and a record may span several. */
	ZSTD_DStream *zstd;
	ZSTD_inBuffer compressed; /* Points into `raw`. */
	bool zstd_has_more;

	struct buffer raw; /* The whole file, if it can be mapped. */
	struct buffer inflated;
	size_t mapped_size;
	size_t released_size;
	struct sigaction on_bus_error; /* As it was before the file was mapped. */
	alignas(uint64_t) uint8_t memory[2][BUFFER_SIZE];
	alignas(uint64_t) uint8_t aligned[RECORD_SIZE_MAX];
};

static void on_file_shrunk(int signal)
{
	static const char message[] = "perfd: the recording was shortened while it was being read; "
				      "replay it again once it is complete\n";

	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(EXIT_FAILURE);
}

/* Copying the data, into memory that is fresh, would take a third of a replay's time. */
static void try_to_map(struct record_stream *stream)
{
	struct stat status;
	size_t size;
	void *file;

	if (fstat(stream->fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    (uint64_t)status.st_size <= stream->offset)
		return;
	file = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, stream->fd, 0);
	if (file == MAP_FAILED)
		return;

	sigaction(SIGBUS, &(struct sigaction){ .sa_handler = on_file_shrunk },
		  &stream->on_bus_error);
	stream->mapped_size = status.st_size;
	size = MIN(stream->n_unread, stream->mapped_size - stream->offset);
	stream->raw = (struct buffer){ file, stream->offset, stream->offset + size };
	if (stream->n_unread != UNTIL_END_OF_FILE)
		stream->n_unread -= size;
}

int record_stream_new(int fd, uint64_t offset, uint64_t size, struct record_stream **ret)
{
	struct record_stream *stream = calloc(1, sizeof(*stream));

	if (!stream)
		return -ENOMEM;
	stream->fd = fd;
	stream->offset = stream->record_offset = offset;
	stream->n_unread = size;
	stream->raw.bytes = stream->memory[0];
	stream->inflated.bytes = stream->memory[1];
	try_to_map(stream);
	*ret = stream;
	return 0;
}

void record_stream_free(struct record_stream *stream)
{
	if (!stream)
		return;
	if (stream->mapped_size > 0) {
		munmap(stream->raw.bytes, stream->mapped_size);
		sigaction(SIGBUS, &stream->on_bus_error, NULL);
	}
	ZSTD_freeDStream(stream->zstd);
	free(stream);
}

uint64_t record_stream_offset(const struct record_stream *stream)
{
	return stream->record_offset;
}

bool record_stream_keeps(const struct record_stream *stream, const struct perf_event_header *record)
{
	return (uintptr_t)record - (uintptr_t)stream->raw.bytes < stream->mapped_size;
}

/* A page that is needed after all is mapped in again. */
static void release_pages(struct record_stream *stream)
{
	if (stream->mapped_size == 0 ||
	    stream->raw.start < stream->released_size + 2 * RELEASE_STEP)
		return;
	stream->released_size = stream->raw.start / RELEASE_STEP * RELEASE_STEP - RELEASE_STEP;
	madvise(stream->raw.bytes, stream->released_size, MADV_DONTNEED);
}

static int corrupt(struct record_stream *stream, const char *why)
{
	stream->why = why;
	return -EBADMSG;
}

static size_t buffer_used(const struct buffer *buffer)
{
	return buffer->end - buffer->start;
}

static void buffer_compact(struct buffer *buffer)
{
	memmove(buffer->bytes, buffer->bytes + buffer->start, buffer_used(buffer));
	buffer->end -= EXCHANGE(buffer->start, 0);
}

/* Returns 1 and the next record of @buffer, or 0 if it is not all there yet. */
static int take_record(struct record_stream *stream, struct buffer *buffer,
		       const struct perf_event_header **ret)
{
	const void *record = buffer->bytes + buffer->start;
	struct perf_event_header header;

	if (buffer_used(buffer) < sizeof(header))
		return 0;
	memcpy(&header, record, sizeof(header));
	if (header.size < sizeof(header))
		return corrupt(stream, "a record is shorter than its header");
	if (buffer_used(buffer) < header.size)
		return 0;

	/* perf does not pad a compressed record. */
	if (buffer->start % sizeof(uint64_t))
		record = memcpy(stream->aligned, record, header.size);
	buffer->start += header.size;

	/* Each header says where the next one is, so their cache misses would not overlap. */
	prefetch_bytes(buffer->bytes + MIN(buffer->start + PREFETCH_RECORDS * (size_t)header.size,
					   buffer->end),
		       2 * CACHE_LINE_SIZE);
	*ret = record;
	return 1;
}

/* Returns 1 if there are new bytes, or 0 at a proper end. */
static int read_more(struct record_stream *stream)
{
	struct buffer *raw = &stream->raw;
	bool within_record = buffer_used(raw) > 0 || stream->n_to_skip > 0;
	ssize_t n = 0;

	if (stream->n_unread == 0)
		return within_record ? corrupt(stream, "a record runs past the end of the data")
				     : 0;

	if (stream->mapped_size == 0) {
		buffer_compact(raw);
		n = TEMP_FAILURE_RETRY(read(stream->fd, raw->bytes + raw->end,
					    MIN(BUFFER_SIZE - raw->end, stream->n_unread)));
	}
	if (n < 0)
		return -errno;
	if (n == 0)
		return within_record || stream->n_unread != UNTIL_END_OF_FILE ? -ENODATA : 0;

	raw->end += n;
	if (stream->n_unread != UNTIL_END_OF_FILE)
		stream->n_unread -= n;
	return 1;
}

/* Two kinds of record are followed by bytes that their header's size leaves out. */
static uint64_t trailer_size(const struct perf_event_header *record)
{
	struct bytes body = record_body(record);

	if (record->type == PERF_FILE_RECORD_TRACING_DATA)
		return bytes_u32(&body);
	return record->type == PERF_FILE_RECORD_AUXTRACE ? bytes_u64(&body) : 0;
}

static int next_raw(struct record_stream *stream, const struct perf_event_header **ret)
{
	for (;;) {
		size_t skipped = MIN(stream->n_to_skip, buffer_used(&stream->raw));
		int r;

		stream->raw.start += skipped;
		stream->n_to_skip -= skipped;
		stream->offset += skipped;
		stream->record_offset = stream->offset;

		r = take_record(stream, &stream->raw, ret);
		if (r > 0) {
			stream->offset += (*ret)->size;
			stream->n_to_skip = trailer_size(*ret);
			release_pages(stream);
		}
		if (r != 0)
			return r;

		r = read_more(stream);
		if (r <= 0)
			return r;
	}
}

static bool is_compressed(const struct perf_event_header *record)
{
	return record->type == PERF_FILE_RECORD_COMPRESSED ||
	       record->type == PERF_FILE_RECORD_COMPRESSED2;
}

static int start_inflating(struct record_stream *stream, const struct perf_event_header *record)
{
	struct bytes body = record_body(record);
	uint64_t size = record->type == PERF_FILE_RECORD_COMPRESSED2 ? bytes_u64(&body) : body.left;
	const void *data = bytes_take(&body, size, 1);

	if (!data)
		return corrupt(stream, "compressed data runs past the end of its record");
	stream->zstd = stream->zstd ?: ZSTD_createDStream();
	if (!stream->zstd)
		return -ENOMEM;
	stream->compressed = (ZSTD_inBuffer){ .src = data, .size = size };
	stream->zstd_has_more = size > 0;
	return 0;
}

static int inflate_more(struct record_stream *stream)
{
	struct buffer *buffer = &stream->inflated;
	ZSTD_outBuffer out;

	buffer_compact(buffer);
	out = (ZSTD_outBuffer){ buffer->bytes, BUFFER_SIZE, buffer->end };
	if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &out, &stream->compressed)))
		return corrupt(stream, "compressed data cannot be decompressed");
	buffer->end = out.pos;
	stream->zstd_has_more =
		out.pos == out.size || stream->compressed.pos < stream->compressed.size;
	return 0;
}

static int next(struct record_stream *stream, const struct perf_event_header **ret)
{
	for (;;) {
		int r = take_record(stream, &stream->inflated, ret);

		if (r != 0)
			return r;

		if (stream->zstd_has_more) {
			r = inflate_more(stream);
		} else {
			r = next_raw(stream, ret);
			if (r == 0 && buffer_used(&stream->inflated) > 0)
				return -ENODATA;
			if (r <= 0 || !is_compressed(*ret))
				return r;
			r = start_inflating(stream, *ret);
		}
		if (r < 0)
			return r;
	}
}

int record_stream_next(struct record_stream *stream, const struct perf_event_header **ret,
		       const char **ret_why)
{
	int r = next(stream, ret);

	if (r == -EBADMSG)
		*ret_why = stream->why;
	return r;
}
