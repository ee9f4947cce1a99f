/*
 * Answers a request from the store without holding up the event loop: waits briefly for the newest
 * samples and their names, takes a snapshot, and has a worker thread merge it and write the reply.
 */
#pragma once

#include "api/request.h"

#define WITH_ALL (WITH_STACKS | WITH_EDGES)

/*
 * Returns REQUEST_WAIT until @render has run, and then what that returned. @parts are as for
 * query_init(). @render may use the request's parameters, `selection`, `query`, `base`, `state`
 * and `reply`, and nothing of the pipeline.
 */
int request_answer(struct request *request, unsigned int parts,
		   int (*render)(struct request *request));

/* Whether to wait for the selection's samples to be counted and named. The caller limits that. */
enum readiness request_readiness(struct request *request);

/* Whether to wait for the list of stored blocks, which is loaded just after perfd starts. */
bool request_awaits_disk(const struct request *request);

/* After an answer that has written no reply: lets request_answer() make another query. */
void request_start_over(struct request *request);
