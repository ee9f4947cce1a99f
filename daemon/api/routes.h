/* Which handler answers which request, and who may ask. */
#pragma once

#include "api/request.h"

/* Finds the route and checks the caller and the parameters. It comes before any body is read. */
int route_admit(struct request *request);

bool route_takes_body(const struct request *request);

/* Runs an admitted request's handler. Afterwards there is a reply, unless it has to wait. */
int route_run(struct request *request);

int handle_status(struct request *request);
int handle_processes(struct request *request);
int handle_process(struct request *request);
int handle_groups(struct request *request);
int handle_history(struct request *request);
int handle_functions(struct request *request);
int handle_branches(struct request *request);
int handle_calls(struct request *request);
int handle_code(struct request *request);
int handle_findings(struct request *request);
int handle_regions(struct request *request);
int handle_map_list(struct request *request);
int handle_map_add(struct request *request);
int handle_map_remove(struct request *request);
int handle_metrics(struct request *request);
