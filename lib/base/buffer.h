/*
 * Bytes that grow at their end, and the variable-length numbers that stored formats are made of.
 * A failed allocation is remembered, so that a writer checks once, when it is done.
 */
#pragma once

#include "util.h"

#define VARINT_MAX_BYTES 10

struct buffer {
	uint8_t *bytes;
	size_t size;
	size_t capacity;
	bool failed;
};

static inline void buffer_deinit(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){};
}

/* Hands over the bytes, without the spare room after them, and leaves @buffer empty. */
static inline uint8_t *buffer_take(struct buffer *buffer)
{
	struct buffer taken = EXCHANGE(*buffer, (struct buffer){});

	return realloc(taken.bytes, taken.size + 1) ?: taken.bytes;
}

/* Returns room for @size more bytes at the end, or NULL. The caller then adds to `size`. */
static inline uint8_t *buffer_room(struct buffer *buffer, size_t size)
{
	if (RESERVE(buffer->bytes, buffer->capacity, buffer->size + size + 1) == 0)
		return buffer->bytes + buffer->size;
	buffer->failed = true;
	return NULL;
}

/* Sets `size` after writing into buffer_room(), up to @end. */
static inline void buffer_end_at(struct buffer *buffer, const uint8_t *end)
{
	buffer->size = end - buffer->bytes;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	uint8_t *room = size > 0 ? buffer_room(buffer, size) : NULL;

	if (room) {
		memcpy(room, data, size);
		buffer->size += size;
	}
}

/* LEB128: seven bits to a byte, lowest first. Returns the end of what it wrote. */
static inline uint8_t *varint_put(uint8_t *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = value | 0x80;
	*to++ = value;
	return to;
}

static inline void buffer_varint(struct buffer *buffer, uint64_t value)
{
	uint8_t *room = buffer_room(buffer, VARINT_MAX_BYTES);

	if (room)
		buffer_end_at(buffer, varint_put(room, value));
}

/* Zigzag coding: maps 0, -1, 1, -2 to 0, 1, 2, 3, so that small differences make short varints. */
static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}
