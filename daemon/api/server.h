/* HTTP on the socket: libmicrohttpd, driven from the event loop. */
#pragma once

#include "pipeline.h"

struct server;

/* @listen_fd stays the caller's. */
/* @base, which may be NULL, has the files that /v1/diff compares with. */
int server_new(struct pipeline *pipeline, struct pipeline *base, int listen_fd,
	       struct server **ret);
void server_free(struct server *server);
DEFINE_CLEANUP(struct server *, server_free)
