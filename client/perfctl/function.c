#include "perfctl/function.h"

#include "perfctl/output/show.h"

int function_choice_init(struct function_choice *choice, const struct invocation *invocation,
			 const char *text)
{
	char *at;

	*choice = (struct function_choice){ .module = invocation_option(invocation, "module") };
	if (!text)
		return 0;
	choice->name = strdup(streq(text, FUNCTION_UNKNOWN) ? "" : text);
	if (!choice->name)
		return cli_fail("out of memory");

	at = strrchr(choice->name, '@');
	if (at && skip_prefix(at, "@0x") && at[3] && !at[3 + strspn(at + 3, "0123456789abcdef")]) {
		*at = '\0';
		choice->offset = at + 1;
	}
	return 0;
}

int function_choice_init_around(struct function_choice *choice, const struct invocation *invocation)
{
	const char *callers = invocation_option(invocation, "callers");
	const char *callees = invocation_option(invocation, "callees");
	int status;

	if (callers && callees)
		return cli_usage(invocation, "give --callers or --callees, not both");
	if (!callers && !callees && invocation_option(invocation, "module"))
		return cli_usage(invocation, "--module goes with --callers or --callees");
	status = function_choice_init(choice, invocation, callers ?: callees);
	choice->direction = callers ? "callers" : "callees";
	return status;
}

void function_choice_deinit(struct function_choice *choice)
{
	free(choice->name);
}

void function_choice_apply(const struct function_choice *choice, struct call *call, const char *key)
{
	call_add(call, key, choice->name);
	call_add(call, "offset", choice->offset);
	call_add(call, "module", choice->module);
}

char *function_spell(json_object *function)
{
	const char *offset = field_string(function, "offset");

	return show_text("%s%s%s", field_string(function, "name") ?: FUNCTION_UNKNOWN,
			 offset ? "@" : "", offset ?: "");
}
