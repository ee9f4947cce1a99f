/*
 * One request, apart from HTTP. A handler returns 0 once it has written its reply, REQUEST_WAIT to
 * be called again shortly, or a negative errno: request_fail()'s, or -ENOMEM.
 */
#pragma once

#include <sys/socket.h>

#include "api/reply.h"
#include "pipeline.h"
#include "query/query.h"

#define REQUEST_WAIT 1
#define REQUEST_PARAMETERS_MAX 48

struct request {
	struct work work; /* First, so that a pointer to it can be cast to the request. */

	/* The server sets these. */
	struct pipeline *pipeline;
	struct pipeline *base_pipeline; /* Of the files that a replay compares with, or NULL. */
	struct request **running;	/* The list of all requests that are on worker threads. */
	struct ucred caller;
	bool is_admin; /* The caller is in the admin_group. */
	const char *method;
	const char *path;
	struct {
		const char *key;
		const char *value;
	} parameters[REQUEST_PARAMETERS_MAX];
	size_t n_parameters;
	/* Timeouts count from here. /pprof?seconds=N moves it to the end of those seconds. */
	uint64_t arrived_ns;
	int body_fd; /* A memory file, or -1. */
	uint64_t body_size;

	/* route_admit() sets these. */
	const struct route *route;
	uint64_t id;		 /* The number in place of the `*` in the route's path. */
	bool is_of_process;	 /* `id` is a pid. */
	struct process *process; /* That pid's process, if perfd still follows it. */
	bool wants_newest;	 /* If not: history must tell which holder of the pid is meant. */
	struct selection selection;
	struct store *store; /* The store that `selection` selects from. */

	/* The base of a diff. Only its `pipeline`, `selection`, `store` and `query` matter. */
	struct request *base;

	bool has_waited;

	/* answer.c owns these. While `is_running`, the loop touches no other field. */
	bool is_running;
	uint64_t n_dictionary_bytes; /* The size of the dictionaries that `query` reads. */
	uint64_t asked_ns;	     /* When it began to wait for names, or 0. */
	uint64_t flushed_ns;
	struct query query;
	int (*render)(struct request *request);
	int result;
	struct request *prev, *next;

	/* For a handler that waits. It is freed with the request, also if the client goes away. */
	void *state;
	void (*free_state)(void *state);

	unsigned int status; /* 0 unless it has failed. */
	struct reply reply;
};

/* Cancels its work, and waits for that to end. */
void request_deinit(struct request *request);

/* Replaces the reply with an error, and returns -EINVAL. */
int request_fail(struct request *request, unsigned int status, const char *code, const char *format,
		 ...) PRINTF(4);

/* Fails it with 403, saying that only the process's owner and root may @verb. */
int request_fail_not_owner(struct request *request, pid_t pid, const char *verb);

/* Fails it with 404 for the pid in its path. */
int request_fail_no_process(struct request *request);

/* Fails it with 404 for a function or a module that has no samples in the selection. */
int request_fail_no_function(struct request *request, const char *name);

/* Whether the caller is root or, in a replay, the user who runs this perfd. */
bool request_is_root(const struct request *request);

static inline bool request_sees_all(const struct request *request)
{
	return request->is_admin || request_is_root(request);
}

static inline bool request_may_see(const struct request *request, const struct process *process)
{
	return request_sees_all(request) || process_is_owned_by(process, request->caller.uid);
}

bool request_is_of_replay(const struct request *request);

/* A parameter's value, or NULL. */
const char *request_text(const struct request *request, const char *key);

/* These leave @value as it is if the parameter is missing, and fail the request if it is wrong. */
int request_number(struct request *request, const char *key, uint64_t min, uint64_t max,
		   uint64_t *value);
int request_choice(struct request *request, const char *key, const char *const *choices,
		   size_t n_choices, size_t *value);
int request_address(struct request *request, const char *key, uint64_t *value);
int request_flag(struct request *request, const char *key, bool *value);

/* Fails the request unless there is such a recording, and the caller may see it. */
int request_find_recording(struct request *request, uint64_t id, struct recording **ret);
