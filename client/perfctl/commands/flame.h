/* Writes a flame graph as one page, for `flame` and `diff`. */
#pragma once

#include "perfctl/verb.h"

/* These report a failure, and return an exit status. */

/* Checks what can be checked of -o before there is a graph. */
int flame_check_output(const struct invocation *invocation);

/*
 * Makes @call, and gives the fields of its reply that come before @key, the first of the long ones.
 * Parsing a million nodes would take longer than all the rest.
 */
int flame_fetch(struct invocation *invocation, const struct call *call, const char *key,
		json_object **ret);

/* Writes the reply that flame_fetch() has got to -o. */
int flame_write(const struct invocation *invocation);
