/*
 * One request, apart from HTTP. A handler returns 0 once it has written its reply, REQUEST_WAIT to
 * be called again shortly, or a negative errno: request_fail()'s, or -ENOMEM.
 */
#pragma once

#include <sys/socket.h>

#include "api/reply.h"
#include "pipeline.h"

#define REQUEST_WAIT 1
#define REQUEST_PARAMETERS_MAX 16

struct request {
	struct pipeline *pipeline;
	struct ucred caller;
	const char *method;
	const char *path;
	struct {
		const char *key;
		const char *value;
	} parameters[REQUEST_PARAMETERS_MAX];
	size_t n_parameters;
	uint64_t arrived_ns;
	int body_fd; /* A memory file, or -1. */
	uint64_t body_size;

	const struct route *route;
	uint64_t id;		 /* What the path's star stood for. */
	struct process *process; /* For a route about one process. */
	bool has_waited;

	/* For a handler that waits. It is freed with the request, also if the client goes away. */
	void *state;
	void (*free_state)(void *state);

	unsigned int status;
	const char *content_type; /* NULL for JSON. */
	struct reply reply;
};

void request_deinit(struct request *request);

/* Replaces the reply with an error, and returns -EINVAL. */
int request_fail(struct request *request, unsigned int status, const char *code, const char *format,
		 ...) PRINTF(4);

/* Root, or whoever is replaying their own recording. */
bool request_is_privileged(const struct request *request);
bool request_owns(const struct request *request, const struct process *process);

/* A parameter's value, or NULL. */
const char *request_text(const struct request *request, const char *key);

/* These leave @value as it is if the parameter is missing, and fail the request if it is wrong. */
int request_number(struct request *request, const char *key, uint64_t min, uint64_t max,
		   uint64_t *value);
int request_choice(struct request *request, const char *key, const char *const *choices,
		   size_t n_choices, size_t *value);

/* A stretch of time that ends now. */
struct window {
	uint64_t length_s; /* 0 for all. */
	uint64_t start_s;
	uint64_t now_ns;
};

int request_window(struct request *request, uint64_t default_s, struct window *ret);

/* The fields `time_ms` and `window_ms`. */
void reply_window(struct request *request, const struct window *window);

/*
 * Whether to return REQUEST_WAIT for names of the request's process that are about to be known. It
 * is not for long.
 */
bool request_waits_for_names(struct request *request);
