#include "api/reply.h"

#include <assert.h>
#include <inttypes.h>
#include <json-c/json.h>
#include <unistr.h>

int reply_init(struct reply *reply)
{
	*reply = (struct reply){};
	reply->out = open_memstream(&reply->text, &reply->size);
	return reply->out ? 0 : -ENOMEM;
}

void reply_deinit(struct reply *reply)
{
	fclosep(&reply->out);
	for (size_t i = 0; i < REPLY_DEPTH_MAX; i++)
		json_object_put(reply->open[i]);
	free(reply->text);
	*reply = (struct reply){};
}

static struct json_object *checked(struct reply *reply, struct json_object *value)
{
	reply->failed |= !value;
	return value;
}

static void add(struct reply *reply, const char *key, struct json_object *value)
{
	const unsigned int flags = JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_ADD_CONSTANT_KEY;
	struct json_object **object = &reply->open[reply->depth];

	if (!*object && key)
		*object = json_object_new_object();
	if (!*object || (key ? json_object_object_add_ex(*object, key, value, flags)
			     : json_object_array_add(*object, value)) < 0) {
		json_object_put(value);
		reply->failed = true;
	}
}

static void begin_item(struct reply *reply)
{
	if (!EXCHANGE(reply->is_json, true))
		fputc('{', reply->out);
	if (EXCHANGE(reply->needs_comma, true))
		fputc(',', reply->out);
}

/* Writes and frees the innermost open object, leaving off @trim bytes at each end. */
static void write_object(struct reply *reply, size_t trim)
{
	struct json_object *object = TAKE(reply->open[reply->depth]);
	const char *text;
	size_t length;

	if (!object)
		return;

	/* json-c leaves out what it has no memory for, and does not say so. */
	errno = 0;
	text = json_object_to_json_string_length(object, JSON_C_TO_STRING_NOSLASHESCAPE, &length);
	if (text && errno != ENOMEM) {
		begin_item(reply);
		reply->failed |= fwrite(text + trim, length - 2 * trim, 1, reply->out) != 1;
	} else {
		reply->failed = true;
	}
	json_object_put(object);
}

int reply_finish(struct reply *reply, char **ret_text, size_t *ret_size)
{
	write_object(reply, 1);
	if (reply->is_json)
		fputs("}\n", reply->out);
	reply->failed |= ferror(reply->out);
	if (fclose(TAKE(reply->out)) != 0 || reply->failed || !reply->text)
		return -ENOMEM;
	*ret_text = TAKE(reply->text);
	*ret_size = reply->size;
	return 0;
}

void reply_null(struct reply *reply, const char *key)
{
	add(reply, key, NULL);
}

void reply_bool(struct reply *reply, const char *key, bool value)
{
	add(reply, key, checked(reply, json_object_new_boolean(value)));
}

void reply_number(struct reply *reply, const char *key, uint64_t value)
{
	add(reply, key, checked(reply, json_object_new_uint64(value)));
}

void reply_number_if(struct reply *reply, const char *key, bool known, uint64_t value)
{
	if (known)
		reply_number(reply, key, value);
	else
		reply_null(reply, key);
}

void reply_address(struct reply *reply, const char *key, uint64_t address)
{
	char text[24];

	snprintf(text, sizeof(text), "0x%" PRIx64, address);
	reply_string(reply, key, text);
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

void reply_string(struct reply *reply, const char *key, const char *text)
{
	CLEANUP(freep) char *repaired = NULL;

	if (text && u8_check((const uint8_t *)text, strlen(text))) {
		text = repaired = utf8_repair(text);
		reply->failed |= !repaired;
	}
	add(reply, key, text ? checked(reply, json_object_new_string(text)) : NULL);
}

static void begin_nested(struct reply *reply, const char *key, struct json_object *object)
{
	assert(reply->depth + 1 < REPLY_DEPTH_MAX);
	add(reply, key, json_object_get(checked(reply, object)));
	reply->open[++reply->depth] = object;
}

void reply_begin_object(struct reply *reply, const char *key)
{
	begin_nested(reply, key, json_object_new_object());
}

void reply_begin_array(struct reply *reply, const char *key)
{
	begin_nested(reply, key, json_object_new_array());
}

void reply_end_object(struct reply *reply)
{
	json_object_put(TAKE(reply->open[reply->depth]));
	reply->depth--;
}

void reply_begin_list(struct reply *reply, const char *key)
{
	write_object(reply, 1);
	begin_item(reply);
	fprintf(reply->out, "\"%s\":[", key);
	reply->needs_comma = false;
}

void reply_begin_row(struct reply *reply)
{
	reply->depth++;
}

void reply_end_row(struct reply *reply)
{
	write_object(reply, 0);
	reply->depth--;
}

void reply_end_list(struct reply *reply)
{
	fputc(']', reply->out);
	reply->needs_comma = true;
}

void reply_samples(struct reply *reply, const struct counts *counts,
		   const struct measured *measured)
{
	reply_number(reply, "samples", counts->of[COUNT_SAMPLES]);
	reply_number(reply, "kernel_samples", counts->of[COUNT_KERNEL_SAMPLES]);
	reply_number_if(reply, "cpu_ns", measured->cpu_ns, counts->of[COUNT_CPU_NS]);
}

void reply_branches(struct reply *reply, const char *key, const struct counts *counts,
		    const struct measured *measured)
{
	const uint64_t *of = counts->of;

	reply_begin_object(reply, key);
	reply_number(reply, "total", of[COUNT_TAKEN]);
	reply_number(reply, "unknown", of[COUNT_TYPE + BRANCH_UNKNOWN]);

	reply_begin_object(reply, "types");
	for (unsigned int type = BRANCH_COND; type < N_BRANCH_TYPES; type++)
		if (of[COUNT_TYPE + type])
			reply_number(reply, branch_type_name(type, measured),
				     of[COUNT_TYPE + type]);
	reply_end_object(reply);

	reply_number(reply, "cond_fwd", of[COUNT_FORWARD]);
	reply_number(reply, "cond_bwd", counts_backward(counts));
	reply_number(reply, "cross_4k", of[COUNT_CROSS_4K]);
	reply_number(reply, "cross_2m", of[COUNT_CROSS_2M]);
	reply_number_if(reply, "cond_not_taken", measured->not_taken, of[COUNT_NOT_TAKEN]);
	reply_number_if(reply, "mispredicted", measured->mispredictions, of[COUNT_MISPREDICTED]);
	reply_number_if(reply, "cycles", measured->cycles, of[COUNT_CYCLES]);

	if (measured->speculation) {
		reply_begin_object(reply, "speculation");
		for (enum speculation s = SPECULATION_WRONG_PATH; s < N_SPECULATIONS; s++)
			reply_number(reply, speculation_name(s), of[COUNT_SPECULATION + s]);
		reply_end_object(reply);
	} else {
		reply_null(reply, "speculation");
	}
	reply_end_object(reply);
}
