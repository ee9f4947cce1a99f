/*
 * The options that say which samples a command is about, and the API's parameters for them.
 *
 * A verb lists SELECTION_OPTIONS, calls selection_init() before its first call, passes each call
 * through selection_apply(), and gives the reply to selection_print_notes().
 */
#pragma once

#include "perfctl/verb.h"

/* clang-format off */
#define FROM_OPTION \
	{ "from", "FILE", \
	  "Read a recording file or a perf.data in place of the daemon; repeat it " \
	  "to add files up", 0, true }

#define SELECTION_OPTIONS \
	{ "pid", "PID", "Only this process; repeat it for several", 'p', true }, \
	{ "comm", "NAME", "Only programs with this command name", 'c' }, \
	{ "uid", "USER", "Only this user's processes, by name or uid", 'u' }, \
	{ "cgroup", "PATH", "Only processes in this cgroup or below it", 0 }, \
	{ "unit", "UNIT", "Only processes in this systemd unit", 0 }, \
	{ "container", "ID", "Only processes in this container", 0 }, \
	{ "pod", "POD", "Only processes in the Kubernetes pod with this uid", 0 }, \
	{ "thread", "NAME", "Only threads with this name", 0 }, \
	{ "run", "RUN", "Only this run of a pid, as 'query' numbers it", 0 }, \
	{ "since", "TIME", "Start at this time, such as 03:00, -10m or yesterday", 'S' }, \
	{ "until", "TIME", "End at this time (default: now)", 'U' }, \
	{ "window", "TIME", \
	  "Only the last TIME, from 1s to 1h; or all, for the time since perfd " \
	  "started", 'w' }, \
	FROM_OPTION

#define BASE_FROM_OPTION \
	{ "base-from", "FILE", "With --from: the base's file; repeat it to add files up", 0, true }

#define BASE_OPTIONS \
	{ "base-since", "TIME", "Start the base's range at this time", 0 }, \
	{ "base-until", "TIME", "End the base's range at this time", 0 }, \
	{ "base-window", "TIME", "The base's range is the last TIME, or all", 0 }, \
	{ "base-pid", "PID", "The base's process; repeat it for several", 0, true }, \
	{ "base-comm", "NAME", "The base's command name", 0 }, \
	{ "base-uid", "USER", "The base's user", 0 }, \
	{ "base-cgroup", "PATH", "The base's cgroup", 0 }, \
	{ "base-unit", "UNIT", "The base's systemd unit", 0 }, \
	{ "base-container", "ID", "The base's container", 0 }, \
	{ "base-pod", "POD", "The base's pod", 0 }, \
	{ "base-thread", "NAME", "The base's thread name", 0 }, \
	{ "base-run", "RUN", "The base's run of a pid", 0 }, \
	BASE_FROM_OPTION
/* clang-format on */

/* The group of processes that have no cgroup, unit or the like. Options accept it too. */
#define SELECTION_NONE "[none]"

/* selector_names[] has the name of each one's option and API parameter. */
enum selector {
	SELECT_PID,
	SELECT_COMM,
	SELECT_UID,
	SELECT_CGROUP,
	SELECT_UNIT,
	SELECT_CONTAINER,
	SELECT_POD,
	SELECT_THREAD, /* From here on, they also apply to the routes under /v1/processes/PID. */
	SELECT_RUN,
	SELECT_SINCE,
	SELECT_UNTIL,
	SELECT_WINDOW,
	N_SELECTORS,
};

extern const char *const selector_names[N_SELECTORS];

struct selection {
	char *values[N_SELECTORS]; /* As the API spells them; NULL if not given. */
	size_t n_pids;
	bool is_base; /* Its options start with "base-", and its parameters with "base_". */
};

/*
 * Reads the options, and takes the first @n_pid_arguments arguments for further pids. Under --from
 * it also does invocation_open_files(), and under $DEBUGINFOD_URLS it fetches names. Reports a
 * failure, and returns an exit status. The selection needs selection_deinit() either way.
 */
int selection_init(struct selection *selection, struct invocation *invocation, int n_pid_arguments);

/* Under $DEBUGINFOD_URLS, fetches the debug files that matter to what @call selects. */
void selection_fetch_names(struct invocation *invocation, struct call call);

/* Like selection_init(), from BASE_OPTIONS. It opens no files, and fetches no names. */
int selection_init_base(struct selection *selection, const struct invocation *invocation);
void selection_deinit(struct selection *selection);

/* Replaces one of the values with a copy of @value, which may be NULL. Returns an exit status. */
int selection_set(struct selection *selection, enum selector selector, const char *value);

/* Whether no option but --from was given. */
bool selection_is_empty(const struct selection *selection);

/* Whether it is one pid, which the routes under /v1/processes/PID can answer for. */
bool selection_is_one_process(const struct selection *selection);

/* Whether a range was asked for. */
bool selection_has_range(const struct selection *selection);

/*
 * Adds the parameters to @call, which borrows them. If @process_path is not NULL and the selection
 * is one process, it also sets the call's path to that, so that an unknown pid is an error.
 */
void selection_apply(const struct selection *selection, struct call *call,
		     const char *process_path);

/* Notes the range that @reply covers, if one was asked for; and its `partial` and `hint`. */
void selection_print_notes(const struct selection *selection, json_object *reply);

/* Does selection_apply(), invocation_show() and selection_print_notes(). Returns an exit status. */
int selection_show(const struct selection *selection, struct invocation *invocation,
		   struct call call, const char *process_path,
		   int (*print)(struct invocation *invocation, json_object *reply));
