/*
 * Parses perf maps, "START SIZE NAME" a line, as runtimes really write them: with or without 0x,
 * with any blanks between the fields, and with CRLF. A name is whatever bytes remain.
 */
#pragma once

#include "util.h"

#define MAP_CHUNK_BYTES (8 << 20)
#define MAP_NAME_MAX_BYTES 4096 /* Longer names are cut. */

/* What became of a last line that has no newline. */
enum map_tail {
	MAP_TAIL_NONE,
	MAP_TAIL_WAITING,
	MAP_TAIL_GOOD, /* These two were taken, but are read again if the file grows. */
	MAP_TAIL_BAD,
};

/* How far a file has been read. */
struct map_progress {
	uint64_t offset; /* The first byte that has not been dealt with for good. */
	uint64_t n_lines;
	uint64_t n_bad_lines;
	uint32_t tail;
	uint32_t in_long_line; /* `offset` is inside a line whose start has been dealt with. */
};

struct map_chunk {
	struct map_progress progress;
	uint64_t end;	    /* Read up to here. */
	uint32_t is_last;   /* `end` is the end of the file. */
	uint32_t take_tail; /* The writer is done, so take a last line without a newline. */
};

/* The next chunk of a file of @size bytes. */
static inline struct map_chunk map_chunk_next(struct map_progress progress, uint64_t size)
{
	uint64_t end = MIN(size, progress.offset + MAP_CHUNK_BYTES);

	return (struct map_chunk){ .progress = progress, .end = end, .is_last = end == size };
}

/*
 * For reader_sandbox(): parses the part of inputs[0] that @chunk, a struct map_chunk, describes.
 * Writes its symbol table to @output, and advances the chunk's `progress`.
 */
int map_chunk_parse(const int inputs[2], int output, void *chunk);
