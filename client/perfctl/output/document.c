#include "perfctl/output/document.h"

#include <inttypes.h>
#include <math.h>

#include "perfctl/output/show.h"

json_object *document_add(json_object *parent, const char *key, json_object *value)
{
	if (parent && (key ? json_object_object_add(parent, key, value)
			   : json_object_array_add(parent, value)) == 0)
		return value;
	json_object_put(value);
	return NULL;
}

void document_add_text(json_object *parent, const char *key, const char *text)
{
	CLEANUP(freep) char *copy = text ? strdup(text) : NULL;

	document_add(parent, key, copy ? json_object_new_string(safe_text(copy)) : NULL);
}

static json_object *new_number(double number)
{
	char text[32];

	if (!isfinite(number))
		return NULL;
	/* Most are counts, and formatting a double is slow. */
	if (fabs(number) < 1e15 && number == trunc(number))
		return json_object_new_int64((int64_t)number);
	snprintf(text, sizeof(text), "%.15g", number);
	return json_object_new_double_s(number, text);
}

void document_add_number(json_object *parent, const char *key, double number)
{
	document_add(parent, key, new_number(number));
}

void document_add_hex(json_object *parent, const char *key, uint64_t number)
{
	char text[32];

	snprintf(text, sizeof(text), "0x%" PRIx64, number);
	document_add(parent, key, json_object_new_string(text));
}

int document_show(struct invocation *invocation, json_object *document,
		  int (*print)(struct invocation *invocation, json_object *document))
{
	const char *text;

	if (!document)
		return cli_fail("out of memory");
	if (!invocation->json)
		return print(invocation, document);
	text = json_object_to_json_string_ext(document, JSON_C_TO_STRING_NOSLASHESCAPE);
	if (!text)
		return cli_fail("out of memory");
	safe_print_json(stdout, text);
	return EXIT_SUCCESS;
}
