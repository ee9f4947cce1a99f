/*
 * The API: HTTP on a Unix socket, by libmicrohttpd, driven from the event loop.
 *
 * The problem. Any local user may ask, a query can take seconds, and the loop that serves it must
 * also drain the rings every 100 ms.
 *
 * The data. clients.h accepts connections within the limits. Each HTTP request becomes a struct
 * request (request.h), which knows its caller from SO_PEERCRED. routes.h picks the handler and
 * checks access. A handler that has to wait returns REQUEST_WAIT, and its connection is suspended.
 * Merges run on worker threads (answer.h). reply.h writes the JSON.
 *
 * The invariants.
 *  - Access is checked before a body is read, and again each time that the handler is called.
 *  - Neither a merge nor a wait for a reader holds up the loop.
 *  - Connections, request bodies and large replies each count against a cap.
 *
 * A thread for each connection would make handlers simpler. It was rejected because the processes,
 * recordings and stores, which the loop alone owns, would then need locks.
 */
#pragma once

#include "pipeline.h"

struct server;

/* @base, or NULL, has the files that /v1/diff compares with. @listen_fd stays the caller's. */
int server_new(struct pipeline *pipeline, struct pipeline *base, int listen_fd,
	       struct server **ret);
void server_free(struct server *server);
DEFINE_CLEANUP(struct server *, server_free)
