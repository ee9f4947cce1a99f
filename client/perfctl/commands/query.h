/* The options with which `query` and `top` choose processes. */
#pragma once

#include "perfctl/verb.h"

/* clang-format off */
#define QUERY_OPTIONS \
	{ "comm", "NAME", "Only processes with this command name", 'c' }, \
	{ "uid", "USER", "Only this user's, by name or number", 'u' }, \
	{ "cgroup", "PATH", "Only those in this cgroup or below it", 0 }, \
	{ "unit", "UNIT", "Only those in this systemd unit", 0 }, \
	{ "window", "TIME", "Only the last 1s to 1h, or all", 'w' }, \
	{ "group-by", "KEY", "Add up by comm, uid, cgroup or unit", 'g' }, \
	{ "sort", "KEY", "cpu_ns, samples, kernel_samples, branches, pid, comm", 's' }, \
	{ "limit", "N", "Show at most N rows (default 20)", 'n' }
/* clang-format on */

/* Each of these is NULL if it was not asked for. */
struct query {
	const char *comm, *uid, *cgroup, *unit;
	const char *window, *group_by, *sort, *limit;
	char uid_number[UID_TEXT_SIZE]; /* What @uid points to. */
};

/* Returns an exit status. */
int query_init(struct query *query, const struct invocation *invocation);

/* The call that lists the processes or groups. It borrows the query's strings. */
struct call query_call(const struct query *query);

/* VIEW_RATES or VIEW_TOTALS. */
unsigned query_traits(const struct query *query);

/* Fetches and prints the table. Returns an exit status. */
int query_show(struct invocation *invocation, const struct query *query);
