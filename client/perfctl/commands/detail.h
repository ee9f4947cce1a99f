/* One process in full, for `perfctl query PID`. */
#pragma once

#include "perfctl/selection.h"

/* Prints @process, then fetches and prints its runs and its findings. Returns an exit status. */
int detail_print(struct invocation *invocation, const struct selection *selection,
		 json_object *process);
