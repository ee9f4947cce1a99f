/*
 * How perfctl prints a function's name, and parses one that the user gives. Where a file has two
 * functions of one name, each is NAME@0xOFFSET. Code without a name is [unknown].
 */
#pragma once

#include "perfctl/verb.h"

#define FUNCTION_UNKNOWN "[unknown]"

/* clang-format off */
#define MODULE_OPTION \
	{ "module", "NAME", \
	  "The function's program or library, if several have that function", 'm' }

#define AROUND_OPTIONS \
	{ "callers", "NAME", "Show the tree from this function up to its callers", 0 }, \
	{ "callees", "NAME", "Show the tree from this function down to what it calls", 0 }, \
	MODULE_OPTION
/* clang-format on */

/* The API's parameters. Each is NULL if it was not given. */
struct function_choice {
	char *name;
	const char *offset;
	const char *module;
	const char *direction; /* From AROUND_OPTIONS: "callers" or "callees". */
};

/* Parses @text, NAME[@0xOFFSET] or NULL, and reads --module. Returns an exit status. */
int function_choice_init(struct function_choice *choice, const struct invocation *invocation,
			 const char *text);

/* The same, with the name from --callers or --callees. */
int function_choice_init_around(struct function_choice *choice,
				const struct invocation *invocation);
void function_choice_deinit(struct function_choice *choice);

/* Adds the parameters to @call, with the name under @key. */
void function_choice_apply(const struct function_choice *choice, struct call *call,
			   const char *key);

/* Formats the `name` and `offset` of @function. The result is to be freed, or NULL. */
char *function_spell(json_object *function);
