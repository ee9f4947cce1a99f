/* Which handler answers which request, and who may ask. The handlers are in routes/. */
#pragma once

#include "api/request.h"

enum access {
	ACCESS_ANYONE,	 /* The reply holds totals, and names no code. */
	ACCESS_OWNER,	 /* The reply names code. Asking about another user's is refused. */
	ACCESS_OWN_PART, /* Anyone may ask, and the handler leaves out what is not theirs. */
	ACCESS_CHANGE,	 /* For the process's owner and root, but not the admin_group. */
};

struct route {
	const char *method;
	const char *path;
	enum access access;
	/* The names of those that it takes, between spaces. */
	const char *parameters;
	int (*handle)(struct request *request);
};

extern const struct route routes[];
extern const size_t n_routes;

/* Finds the route and checks the caller and the parameters. It comes before any body is read. */
int route_admit(struct request *request);

bool route_takes_body(const struct request *request);

/* Runs an admitted request's handler. Afterwards there is a reply, unless it has to wait. */
int route_run(struct request *request);

int handle_status(struct request *request);
int handle_metrics(struct request *request);
int handle_processes(struct request *request);
int handle_process(struct request *request);
int handle_groups(struct request *request);
int handle_history(struct request *request);

int handle_functions(struct request *request);
int handle_stacks(struct request *request);
int handle_branches(struct request *request);
int handle_calls(struct request *request);
int handle_code(struct request *request);
int handle_findings(struct request *request);
int handle_diff(struct request *request);
int handle_pprof(struct request *request);

int handle_symbols(struct request *request);
int handle_symbol_search(struct request *request);

int handle_regions(struct request *request);
int handle_map_list(struct request *request);
int handle_map_add(struct request *request);
int handle_map_remove(struct request *request);

int handle_export(struct request *request);
int handle_profiles(struct request *request);
int handle_profile_rows(struct request *request);

int handle_recordings(struct request *request);
int handle_recording(struct request *request);
int handle_recording_start(struct request *request);
int handle_recording_stop(struct request *request);
int handle_recording_delete(struct request *request);

/* Reads CAP_OPEN_FILES from the kernel, which enforces it. For /v1/status and /metrics. */
void count_open_files(struct cap *cap);
