/*
 * Builds the JSON of a command whose result is not one reply of the daemon. The command then prints
 * its text from that, as others do from a reply. Adding to a NULL object does nothing.
 */
#pragma once

#include "perfctl/verb.h"

/* Takes over @value and returns it, or NULL if memory is short. Without @key, it appends. */
json_object *document_add(json_object *parent, const char *key, json_object *value);

/* NULL and NAN become null. Text is made safe. */
void document_add_text(json_object *parent, const char *key, const char *text);
void document_add_number(json_object *parent, const char *key, double number);

void document_add_hex(json_object *parent, const char *key, uint64_t number);

/* Prints @document under --json, and else calls @print. Returns an exit status. */
int document_show(struct invocation *invocation, json_object *document,
		  int (*print)(struct invocation *invocation, json_object *document));
