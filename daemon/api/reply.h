/*
 * Writes a JSON reply as it goes, since a tree of json-c objects takes ten times the memory and
 * time of its text. A failed allocation is remembered, and reported by reply_finish().
 */
#pragma once

#include "base/buffer.h"

struct reply {
	struct buffer body;
	const char *content_type; /* NULL for JSON. A handler that sets it fills `body` itself. */
	bool needs_comma;
};

void reply_deinit(struct reply *reply);

/* Hands over the body. Returns 0 or -ENOMEM. */
int reply_finish(struct reply *reply, char **ret_body, size_t *ret_size);

/* Each adds a field to the innermost open object; or, with a NULL @key, an item to an array. */
void reply_null(struct reply *reply, const char *key);
void reply_bool(struct reply *reply, const char *key, bool value);
void reply_number(struct reply *reply, const char *key, uint64_t value);
void reply_address(struct reply *reply, const char *key, uint64_t address);

/* With six significant digits. NAN gives null. */
void reply_real(struct reply *reply, const char *key, double value);

/* NULL gives null, and bytes that are not UTF-8 give U+FFFD. */
void reply_string(struct reply *reply, const char *key, const char *text);

/* Null unless @known. */
void reply_number_if(struct reply *reply, const char *key, bool known, uint64_t value);
void reply_address_if(struct reply *reply, const char *key, bool known, uint64_t address);

void reply_begin_object(struct reply *reply, const char *key);
void reply_end_object(struct reply *reply);
void reply_begin_array(struct reply *reply, const char *key);
void reply_end_array(struct reply *reply);

/* A copy of @text in valid UTF-8, or NULL without memory. */
char *utf8_repair(const char *text);
