/*
 * Builds a JSON reply. json-c's tree takes ten times the memory of its text, so each row of a list
 * is written out as it ends. A failed allocation is remembered, and reported by reply_finish().
 */
#pragma once

#include "stats/counts.h"

#define REPLY_DEPTH_MAX 6

struct reply {
	FILE *out; /* Handlers of other formats may write to it themselves. */
	char *text;
	size_t size;
	bool failed;
	bool is_json;
	bool needs_comma;
	size_t depth;
	struct json_object *open[REPLY_DEPTH_MAX];
};

int reply_init(struct reply *reply);
void reply_deinit(struct reply *reply);

/* Hands over the text. Returns 0 or -ENOMEM. */
int reply_finish(struct reply *reply, char **ret_text, size_t *ret_size);

/* Each adds a field to the innermost open object. */
void reply_null(struct reply *reply, const char *key);
void reply_bool(struct reply *reply, const char *key, bool value);
void reply_number(struct reply *reply, const char *key, uint64_t value);
void reply_address(struct reply *reply, const char *key, uint64_t address);

/* NULL gives null, and bytes that are not UTF-8 give U+FFFD. */
void reply_string(struct reply *reply, const char *key, const char *text);

/* Null unless @known. */
void reply_number_if(struct reply *reply, const char *key, bool known, uint64_t value);

/* An object of branch statistics. */
void reply_branches(struct reply *reply, const char *key, const struct counts *counts,
		    const struct measured *measured);

/* The fields `samples`, `kernel_samples` and `cpu_ns`. */
void reply_samples(struct reply *reply, const struct counts *counts,
		   const struct measured *measured);

void reply_begin_object(struct reply *reply, const char *key);
void reply_end_object(struct reply *reply);

/* An array within a row. Its items have a NULL key, and reply_end_object() ends it too. */
void reply_begin_array(struct reply *reply, const char *key);

/* Lists lie at the top level, and hold rows. Every @key must outlive the reply. */
void reply_begin_list(struct reply *reply, const char *key);
void reply_begin_row(struct reply *reply);
void reply_end_row(struct reply *reply);
void reply_end_list(struct reply *reply);

/* A copy of @text in valid UTF-8, or NULL without memory. */
char *utf8_repair(const char *text);
