/* Writes a flame graph as one page, for `flame` and `diff`. */
#pragma once

#include "perfctl/verb.h"

/* These report a failure, and return an exit status. */

/* Checks -o before the graph is fetched. */
int flame_check_output(const struct invocation *invocation);

/*
 * Makes @call, and parses only the fields of its reply that come before @key, where the tree
 * starts. Parsing a million nodes would take most of the command's time.
 */
int flame_fetch(struct invocation *invocation, const struct call *call, const char *key,
		json_object **ret);

/* Writes the page to -o, with the reply that flame_fetch() left in the client. */
int flame_write(const struct invocation *invocation);
