/* Calls perfd's API over its Unix socket. One connection is reused, and reopened if it closes. */
#pragma once

#include "base/buffer.h"
#include "perfctl/field.h"

#define CALL_PARAMETERS_MAX 48
#define CALL_NO_TIMEOUT (~0U)

struct client;

struct call {
	const char *method; /* GET by default. */
	const char *path;   /* A PERFD_PATH_. Its star is replaced by @id. */
	const char *id;
	struct call_parameter {
		const char *name;
		const char *value; /* NULL leaves the parameter out. */
	} query[CALL_PARAMETERS_MAX];
	FILE *upload;	    /* Read to its end, and sent as the request's body. */
	FILE *download;	    /* Takes the body of a successful reply as it arrives. */
	unsigned timeout_s; /* For the whole call. By default 30, or none if a file is given. */
};

/* Adds a parameter after those that @call has, unless @value is NULL. The strings are borrowed. */
void call_add(struct call *call, const char *name, const char *value);

/* The outcome of a call. Its strings are never NULL, and last until the next call. */
struct response {
	long status;  /* 0 if perfd did not answer. */
	bool is_lost; /* perfd could not be reached, or hung up. */
	const char *content_type;
	const char *body;
	size_t size;
	const char *code;  /* A PERFD_ERROR_, if perfd refused. */
	const char *error; /* What went wrong and what to do about it. Not yet terminal-safe. */
};

/* @socket must outlive the client. */
int client_new(const char *socket, struct client **ret);
void client_free(struct client *client);
DEFINE_CLEANUP(struct client *, client_free)

/* Lifts the default timeout, for files or history that may take long to add up. */
void client_be_patient(struct client *client);

/*
 * Returns 0 for a 2xx reply, parsed into @ret unless that is NULL. Else it returns -EREMOTEIO if
 * perfd refused, or another errno, and client_response() says why. It prints nothing.
 */
int client_call(struct client *client, const struct call *call, json_object **ret);

/* As client_call(), for a body that is not JSON. It fills @ret, which must be empty. */
int client_fetch(struct client *client, const struct call *call, struct buffer *ret);

const struct response *client_response(const struct client *client);
