/*
 * How perfctl spells a function, and reads one back. Where a file has two of one name, each is
 * NAME@0xOFFSET. Code without a name is [unknown].
 */
#pragma once

#include "perfctl/verb.h"

#define FUNCTION_UNKNOWN "[unknown]"

/* clang-format off */
#define MODULE_OPTION { "module", "NAME", "The function's file, if several have that name", 'm' }
/* clang-format on */

/* The API's parameters. Each is NULL if it was not given. */
struct function_choice {
	char *name;
	const char *offset;
	const char *module;
};

/* Takes @text, which may be NULL, and --module. Returns an exit status. */
int function_choice_init(struct function_choice *choice, const struct invocation *invocation,
			 const char *text);
void function_choice_deinit(struct function_choice *choice);

/* Adds the parameters to @call, with the name under @key. */
void function_choice_apply(const struct function_choice *choice, struct call *call,
			   const char *key);

/* Spells an object with `name` and `offset`. The result is to be freed, and NULL without memory. */
char *function_spell(json_object *function);
