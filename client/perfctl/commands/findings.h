/* What stands out in a selection, with what only the client can add to perfd's reply. */
#pragma once

#include "perfctl/selection.h"

/*
 * Gets the reply of /v1/findings, with each finding's `source`, and with commands that reach the
 * same perfd or files as @invocation. Reports a failure, and returns an exit status.
 */
int findings_fetch(struct invocation *invocation, const struct selection *selection,
		   json_object **ret);

/* Turns the commands of @reply, which name @invocation's socket, to the files that it serves. */
int findings_aim_at_files(json_object *reply, const struct invocation *invocation);

void findings_print(json_object *reply);
