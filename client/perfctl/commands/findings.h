/* Fetches and prints findings, for `findings`, `query PID` and the dashboard. */
#pragma once

#include "perfctl/selection.h"

/*
 * Gets the reply of /v1/findings, with each finding's `source`, and with commands that reach the
 * same perfd or files as @invocation. Reports a failure, and returns an exit status.
 */
int findings_fetch(struct invocation *invocation, const struct selection *selection,
		   json_object **ret);

/*
 * Under --from, replaces the private --socket in @reply's commands with --from and absolute paths.
 * Returns 0 or -ENOMEM.
 */
int findings_aim_at_files(json_object *reply, const struct invocation *invocation);

void findings_print(json_object *reply);
