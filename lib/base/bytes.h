/* Reading fields from untrusted bytes. An overrun gives zeros, and sets `overrun` for good. */
#pragma once

#include "util.h"

struct bytes {
	const uint8_t *next;
	size_t left;
	bool overrun;
};

/* Returns @n items of @size bytes, or NULL. */
static inline const void *bytes_take(struct bytes *bytes, uint64_t n, size_t size)
{
	const uint8_t *start = bytes->next;
	size_t total;

	if (!start && bytes->left > 0)
		__builtin_unreachable(); /* For the analyzer. */
	if (bytes->overrun || __builtin_mul_overflow(n, size, &total) || total > bytes->left) {
		bytes->overrun = true;
		return NULL;
	}
	if (total > 0)
		bytes->next += total;
	bytes->left -= total;
	return start;
}

static inline void bytes_copy(struct bytes *bytes, void *ret, size_t size)
{
	const void *field = bytes_take(bytes, 1, size);

	if (field)
		memcpy(ret, field, size);
	else
		memset(ret, 0, size);
}

static inline uint32_t bytes_u32(struct bytes *bytes)
{
	uint32_t value;

	bytes_copy(bytes, &value, sizeof(value));
	return value;
}

static inline uint64_t bytes_u64(struct bytes *bytes)
{
	uint64_t value;

	bytes_copy(bytes, &value, sizeof(value));
	return value;
}

/* As varint_put() writes it. */
static inline uint64_t bytes_varint(struct bytes *bytes)
{
	uint64_t value = 0;

	if (__builtin_expect(bytes->left > 0 && *bytes->next < 0x80, true)) {
		bytes->left--;
		return *bytes->next++;
	}
	for (unsigned int shift = 0; bytes->left > 0 && shift < 64; shift += 7) {
		uint8_t byte = *bytes->next++;

		bytes->left--;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	*bytes = (struct bytes){ .overrun = true };
	return 0;
}

/* A varint that must be below @limit. Anything else counts as an overrun. */
static inline uint64_t bytes_below(struct bytes *bytes, uint64_t limit)
{
	uint64_t value = bytes_varint(bytes);

	if (value < limit)
		return value;
	*bytes = (struct bytes){ .overrun = true };
	return 0;
}

#define CACHE_LINE_SIZE 64

static inline void prefetch_bytes(const void *start, size_t size)
{
	for (size_t i = 0; i < size; i += CACHE_LINE_SIZE)
		__builtin_prefetch((const uint8_t *)start + i);
}
