/* One process in full, for `perfctl query PID`. */
#pragma once

#include "perfctl/verb.h"

/* Prints @process, then fetches and prints its findings. Returns an exit status. */
int detail_print(struct invocation *invocation, json_object *process);
