#include "symbols/jit/map_parser.h"

#include "symbols/table_writer.h"

#define BUFFER_BYTES (64 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum line {
	LINE_BLANK,
	LINE_GOOD,
	LINE_BAD,
};

/* A digit's value plus 1. */
static const uint8_t hex_digits[256] = {
	['0'] = 1,  2,	3,  4,	5,  6,	7, 8, 9, 10, /**/
	['A'] = 11, 12, 13, 14, 15, 16,		     /**/
	['a'] = 11, 12, 13, 14, 15, 16,
};

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

/* Returns where the next field starts, or NULL. The line ends in something that is not blank. */
static const char *parse_hex_field(const char *at, const char *end, uint64_t *ret)
{
	uint64_t value = 0, overflow = 0;
	const char *first;

	if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;
	for (first = at; at < end && hex_digits[(uint8_t)*at]; at++) {
		overflow |= value >> 60;
		value = value << 4 | (hex_digits[(uint8_t)*at] - 1);
	}
	if (at == first || at == end || overflow || !is_blank(*at))
		return NULL;
	while (is_blank(*at))
		at++;
	*ret = value;
	return at;
}

/* Returns an enum line, or a negative errno. */
static int parse_line(struct table_writer *writer, const char *at, const char *end)
{
	uint64_t start, size;
	int r;

	while (end > at && is_blank(end[-1]))
		end--;
	while (at < end && is_blank(*at))
		at++;
	if (at == end)
		return LINE_BLANK;

	at = parse_hex_field(at, end, &start);
	at = at ? parse_hex_field(at, end, &size) : NULL;
	if (!at || size > UINT32_MAX || start + size < start || memchr(at, '\0', end - at))
		return LINE_BAD;

	/* A generator that emitted nothing writes size 0, which names no address. */
	r = size ? table_writer_add(writer, start, size, at, MIN(end - at, MAP_NAME_MAX_BYTES)) : 0;
	return r < 0 ? r : LINE_GOOD;
}

static int take_line(struct table_writer *writer, struct map_progress *progress, const char *line,
		     const char *end)
{
	int r = progress->in_long_line ? LINE_BLANK : parse_line(writer, line, end);

	progress->n_lines += r == LINE_GOOD;
	progress->n_bad_lines += r == LINE_BAD;
	return MIN(r, 0);
}

/* Takes the whole lines in @buffer, and returns where the rest starts. */
static ssize_t take_lines(struct table_writer *writer, struct map_progress *progress,
			  const char *buffer, size_t size)
{
	const char *line = buffer, *end = buffer + size, *newline;
	int r = 0;

	if (progress->offset == 0 && size >= 3 && memcmp(line, BYTE_ORDER_MARK, 3) == 0)
		line += 3;
	for (; r == 0 && (newline = memchr(line, '\n', end - line)); line = newline + 1) {
		r = take_line(writer, progress, line, newline);
		progress->in_long_line = false;
	}

	/* A line that fills the buffer is taken now, and its rest skipped: names are cut anyway. */
	if (r == 0 && end - line == BUFFER_BYTES) {
		r = take_line(writer, progress, line, end);
		progress->in_long_line = true;
		line = end;
	}
	return r < 0 ? r : line - buffer;
}

static int take_tail(struct table_writer *writer, struct map_chunk *chunk, const char *line,
		     size_t length)
{
	static const enum map_tail tails[] = { MAP_TAIL_NONE, MAP_TAIL_GOOD, MAP_TAIL_BAD };
	int r;

	if (length == 0 || chunk->progress.in_long_line || !chunk->is_last)
		return 0;
	if (!chunk->take_tail) {
		chunk->progress.tail = MAP_TAIL_WAITING;
		return 0;
	}
	r = parse_line(writer, line, line + length);
	if (r >= 0)
		chunk->progress.tail = tails[r];
	return MIN(r, 0);
}

int map_chunk_parse(const int inputs[2], int output, void *context)
{
	CLEANUP(table_writer_freep) struct table_writer *writer = table_writer_new(output);
	CLEANUP(freep) char *buffer = malloc(BUFFER_BYTES);
	struct map_chunk *chunk = context;
	struct map_progress *progress = &chunk->progress;
	ssize_t size, taken;

	if (!writer || !buffer)
		return -ENOMEM;

	progress->tail = MAP_TAIL_NONE;
	do {
		size = pread(inputs[0], buffer, MIN(BUFFER_BYTES, chunk->end - progress->offset),
			     progress->offset);
		if (size < 0)
			return -errno;
		taken = take_lines(writer, progress, buffer, size);
		if (taken < 0)
			return taken;
		progress->offset += taken;
	} while (size == BUFFER_BYTES);

	return take_tail(writer, chunk, buffer + taken, size - taken)
		       ?: table_writer_finish(writer);
}
