/* The list of processes or of groups, which `query` and `top` share. */
#pragma once

#include "perfctl/selection.h"

/* clang-format off */
#define QUERY_OPTIONS \
	SELECTION_OPTIONS, \
	{ "group-by", "KEY", "Add up by comm, uid, cgroup, unit, container, pod or thread", 'g' }, \
	{ "sort", "KEY", \
	  "Sort by cpu_ns, samples, kernel_samples, branches, unpredictable, pid, " \
	  "start_time_ms, comm, processes or name", 's' }, \
	{ "limit", "N", "Show at most N rows (default 20)", 'n' }
/* clang-format on */

/* VIEW_RATES for a range, and else VIEW_TOTALS. */
unsigned query_traits(const struct selection *selection);

/* Fetches and prints the table that the options ask for. Returns an exit status. */
int query_show(struct invocation *invocation, const struct selection *selection);
