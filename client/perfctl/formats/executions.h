/* How often each instruction ran, which follows from the ranges that it lies in. */
#pragma once

#include "perfctl/formats/profile_data.h"

struct execution {
	uint64_t offset;
	const struct instruction *instruction;
	uint64_t count;
	uint64_t n_taken; /* How often it was the branch that ended a range. */
};

/*
 * Calls @visit for each instruction that was seen to run, in ascending order. Returns 0, -ENOMEM,
 * or the first error of @visit.
 */
int executions_visit(const struct profile_data *data,
		     int (*visit)(void *context, const struct execution *execution), void *context);
