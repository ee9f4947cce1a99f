/* Turns a request's parameters into its selection, and checks that the caller may ask for that. */
#pragma once

#include "api/request.h"

/* The parameters of a selection, as the table of routes lists them. */
#define RANGE_PARAMETERS "window since until recording"
#define PROCESS_PARAMETERS RANGE_PARAMETERS " thread start_time_ms run"
#define SELECTION_PARAMETERS PROCESS_PARAMETERS " pid comm uid cgroup unit container pod"

#define BASE_PARAMETERS \
	"base_window base_since base_until base_recording base_thread base_start_time_ms base_run " \
	"base_pid base_comm base_uid base_cgroup base_unit base_container base_pod"

/* Whether @key is in such a @list. */
bool parameters_include(const char *list, const char *key);

/* Sets the request's `selection` and `store`. */
int request_select(struct request *request);

/* Sets the request's `base`, unless it has one, and checks that the caller may see that. */
int request_select_base(struct request *request);

/* Narrows the selection to the process that the path names, and sets the request's `process`. */
int request_select_process(struct request *request);

/* Fails the request if it names a process or a user whose code is not for the caller. */
int request_check_owner(struct request *request);

/*
 * An export holds the caller's own samples, unless it names another user, all of them, or
 * processes. Call it once.
 */
void request_select_for_export(struct request *request);

/* The range of @length_ms that ends now. Its start is rounded down to a step of history. */
struct span request_window(const struct request *request, int64_t length_ms);
