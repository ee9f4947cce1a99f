#include "api/reply.h"

#include <json-c/json.h>
#include <math.h>
#include <unistr.h>

void reply_deinit(struct reply *reply)
{
	buffer_deinit(&reply->body);
	*reply = (struct reply){};
}

static void put(struct reply *reply, const char *text)
{
	buffer_append(&reply->body, text, strlen(text));
}

int reply_finish(struct reply *reply, char **ret_body, size_t *ret_size)
{
	if (!reply->content_type)
		put(reply, reply->body.size > 0 ? "}\n" : "{}\n");
	if (!buffer_room(&reply->body, 0) || reply->body.failed)
		return -ENOMEM;
	*ret_size = reply->body.size;
	*ret_body = (char *)buffer_take(&reply->body);
	return 0;
}

/* Keys are perfd's own, and need no escaping. */
static void add(struct reply *reply, const char *key, const char *value, size_t length)
{
	size_t key_length = key ? strlen(key) : 0;
	char *start = (char *)buffer_room(&reply->body, sizeof("{\"\":") + key_length + length);
	char *to = start;

	if (!start)
		return;
	if (reply->body.size == 0)
		*to++ = '{';
	if (EXCHANGE(reply->needs_comma, true))
		*to++ = ',';
	if (key) {
		*to++ = '"';
		to = mempcpy(mempcpy(to, key, key_length), "\":", 2);
	}
	reply->body.size += (char *)mempcpy(to, value, length) - start;
}

static void add_text(struct reply *reply, const char *key, const char *value)
{
	add(reply, key, value, strlen(value));
}

void reply_null(struct reply *reply, const char *key)
{
	add_text(reply, key, "null");
}

void reply_bool(struct reply *reply, const char *key, bool value)
{
	add_text(reply, key, value ? "true" : "false");
}

/*
 * Writes @value's digits just before @end, and returns their start. printf() would take most of a
 * large reply's time.
 */
ALWAYS_INLINE char *spell(char *end, uint64_t value, unsigned int base)
{
	do
		*--end = "0123456789abcdef"[value % base];
	while ((value /= base) > 0);
	return end;
}

void reply_number(struct reply *reply, const char *key, uint64_t value)
{
	char text[24], *end = text + sizeof(text), *start = spell(end, value, 10);

	add(reply, key, start, end - start);
}

void reply_address(struct reply *reply, const char *key, uint64_t address)
{
	char text[24], *end = text + sizeof(text), *start = spell(end - 1, address, 16);

	end[-1] = '"';
	*--start = 'x';
	*--start = '0';
	*--start = '"';
	add(reply, key, start, end - start);
}

void reply_real(struct reply *reply, const char *key, double value)
{
	char text[32] = "null";

	if (isfinite(value))
		snprintf(text, sizeof(text), "%.6g", value);
	add_text(reply, key, text);
}

void reply_number_if(struct reply *reply, const char *key, bool known, uint64_t value)
{
	if (known)
		reply_number(reply, key, value);
	else
		reply_null(reply, key);
}

void reply_address_if(struct reply *reply, const char *key, bool known, uint64_t address)
{
	if (known)
		reply_address(reply, key, address);
	else
		reply_null(reply, key);
}

char *utf8_repair(const char *text)
{
	size_t left = strlen(text), length = 0;
	uint8_t *copy = malloc(3 * left + 1);

	while (copy && left > 0) {
		ucs4_t character;
		int taken = u8_mbtouc(&character, (const uint8_t *)text, left);

		length += u8_uctomb(copy + length, character, 4);
		text += taken;
		left -= taken;
	}
	if (copy)
		copy[length] = '\0';
	return (char *)copy;
}

static void add_escaped(struct reply *reply, const char *key, const char *text)
{
	CLEANUP(freep) char *repaired = utf8_repair(text);
	struct json_object *string = repaired ? json_object_new_string(repaired) : NULL;
	const char *escaped;

	/* json-c leaves out what it has no memory for, and does not say so. */
	errno = 0;
	escaped = json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE);
	if (string && escaped && errno != ENOMEM)
		add_text(reply, key, escaped);
	else
		reply->body.failed = true;
	json_object_put(string);
}

static bool is_plain(const char *text)
{
	while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
		text++;
	return *text == '\0';
}

void reply_string(struct reply *reply, const char *key, const char *text)
{
	if (!text) {
		reply_null(reply, key);
	} else if (is_plain(text)) {
		add_text(reply, key, "\"");
		put(reply, text);
		put(reply, "\"");
	} else {
		add_escaped(reply, key, text);
	}
}

void reply_begin_object(struct reply *reply, const char *key)
{
	add_text(reply, key, "{");
	reply->needs_comma = false;
}

void reply_end_object(struct reply *reply)
{
	put(reply, "}");
	reply->needs_comma = true;
}

void reply_begin_array(struct reply *reply, const char *key)
{
	add_text(reply, key, "[");
	reply->needs_comma = false;
}

void reply_end_array(struct reply *reply)
{
	put(reply, "]");
	reply->needs_comma = true;
}
