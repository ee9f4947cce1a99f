/* Strings, each kept once in one buffer. A string's id is its offset there, and 0 is NULL. */
#pragma once

#include "base/buffer.h"
#include "base/set.h"

struct texts {
	struct buffer buffer; /* Empty, or it starts and ends with a NUL. */
	struct set known;
};

void texts_deinit(struct texts *texts);

/* Returns 0 for NULL and "". Without memory it also returns 0, and sets `buffer.failed`. */
uint32_t texts_add(struct texts *texts, const char *text);

/* Returns 0 if texts_add() has not added @text. */
uint32_t texts_find(const struct texts *texts, const char *text);

/* Valid until the next texts_add(). */
static inline const char *texts_get(const struct texts *texts, uint32_t id)
{
	return id ? (const char *)texts->buffer.bytes + id : NULL;
}

size_t texts_bytes(const struct texts *texts);
