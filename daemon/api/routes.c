#include "api/routes.h"

#include <inttypes.h>

#include "api/profile_routes.h"
#include "protocol.h"

#define FILTERS "window limit sort comm uid cgroup unit"

enum access {
	ACCESS_ANYONE,
	ACCESS_PROCESS,	 /* Anyone too, and the star is a pid. */
	ACCESS_OWNER,	 /* Of that process. */
	ACCESS_OWN_PART, /* The handler gives the caller what they own of that process. */
};

struct route {
	const char *method;
	const char *path;
	enum access access;
	const char *parameters;
	int (*handle)(struct request *request);
};

static const struct route routes[] = {
	{ "GET", PERFD_PATH_STATUS, ACCESS_ANYONE, "", handle_status },
	{ "GET", PERFD_PATH_PROCESSES, ACCESS_ANYONE, FILTERS, handle_processes },
	{ "GET", PERFD_PATH_GROUPS, ACCESS_ANYONE, "by " FILTERS, handle_groups },
	{ "GET", PERFD_PATH_HISTORY, ACCESS_ANYONE, "window", handle_history },
	{ "GET", PERFD_PATH_METRICS, ACCESS_ANYONE, "", handle_metrics },
	{ "GET", PERFD_PATH_PROCESS, ACCESS_PROCESS, "window", handle_process },
	{ "GET", PERFD_PATH_PROCESS_HISTORY, ACCESS_PROCESS, "window", handle_history },
	{ "GET", PERFD_PATH_FUNCTIONS, ACCESS_PROCESS, "limit sort", handle_functions },
	{ "GET", PERFD_PATH_FINDINGS, ACCESS_PROCESS, "", handle_findings },
	{ "GET", PERFD_PATH_BRANCHES, ACCESS_OWNER, "limit sort type function module",
	  handle_branches },
	{ "GET", PERFD_PATH_CALLS, ACCESS_OWNER, "limit sort", handle_calls },
	{ "GET", PERFD_PATH_CODE, ACCESS_OWNER, "function module", handle_code },
	{ "GET", PERFD_PATH_REGIONS, ACCESS_OWN_PART, "limit sort", handle_regions },
	{ "GET", PERFD_PATH_MAPS, ACCESS_OWNER, "", handle_map_list },
	{ "POST", PERFD_PATH_MAPS, ACCESS_OWNER, "name", handle_map_add },
	{ "DELETE", PERFD_PATH_MAPS, ACCESS_OWNER, "name", handle_map_remove },

	/* These handlers give each caller only what is theirs. */
	{ "GET", PERFD_PATH_PROFILES, ACCESS_ANYONE, "recording uid after limit sort",
	  handle_profiles },
	{ "GET", PERFD_PATH_PROFILE, ACCESS_ANYONE, "recording cursor limit", handle_profile_rows },
	{ "GET", PERFD_PATH_RECORDINGS, ACCESS_ANYONE, "", handle_recordings },
	{ "POST", PERFD_PATH_RECORDINGS, ACCESS_ANYONE, "pid cgroup frequency window_instructions",
	  handle_recording_start },
	{ "GET", PERFD_PATH_RECORDING, ACCESS_ANYONE, "", handle_recording },
	{ "DELETE", PERFD_PATH_RECORDING, ACCESS_ANYONE, "", handle_recording_delete },
	{ "POST", PERFD_PATH_RECORDING_STOP, ACCESS_ANYONE, "", handle_recording_stop },
};

static bool path_matches(const char *pattern, const char *path, uint64_t *ret_id)
{
	for (; *pattern; pattern++) {
		size_t n_digits = strspn(path, "0123456789");

		if (*pattern == '*' && n_digits > 0) {
			*ret_id = strtoull(path, NULL, 10);
			path += n_digits;
		} else if (*pattern == '*' || *pattern != *path++) {
			return false;
		}
	}
	return *path == '\0';
}

static int find_route(struct request *request)
{
	const char *method = streq(request->method, "HEAD") ? "GET" : request->method;
	bool path_exists = false;

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		if (!path_matches(routes[i].path, request->path, &request->id))
			continue;
		path_exists = true;
		if (streq(routes[i].method, method)) {
			request->route = &routes[i];
			return 0;
		}
	}
	if (path_exists)
		return request_fail(request, 405, PERFD_ERROR_METHOD, "%.200s does not take %.20s",
				    request->path, request->method);
	return request_fail(request, 404, PERFD_ERROR_NOT_FOUND,
			    "there is no %.200s; try " PERFD_PATH_STATUS
			    " or " PERFD_PATH_PROCESSES,
			    request->path);
}

static bool list_has_word(const char *list, const char *word)
{
	while (*list) {
		size_t length = strcspn(list, " ");

		if (length == strlen(word) && memcmp(list, word, length) == 0)
			return true;
		list += length + (list[length] == ' ');
	}
	return false;
}

static int check_parameters(struct request *request)
{
	const char *known = request->route->parameters;

	for (size_t i = 0; i < request->n_parameters; i++) {
		const char *key = request->parameters[i].key;

		if (!list_has_word(known, key))
			return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
					    "there is no parameter \"%.40s\" here; there are: %s",
					    key, *known ? known : "none");
		for (size_t j = 0; j < i; j++)
			if (streq(key, request->parameters[j].key))
				return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
						    "%s is given twice", key);
	}
	return 0;
}

static int find_process(struct request *request)
{
	struct pipeline *pipeline = request->pipeline;
	struct process *process = NULL;

	/* It may have started or exited a moment ago. */
	pipeline_catch_up(pipeline, 0);
	if (request->id <= INT32_MAX)
		process = process_table_find(&pipeline->processes, request->id);
	if (!process)
		return request_fail(request, 404, PERFD_ERROR_NO_PROCESS,
				    "no process %" PRIu64 " is running or has been sampled lately",
				    request->id);

	/* It may also have closed itself to its user since its last sample. */
	if (!request_is_privileged(request) || process->uid == UID_UNKNOWN)
		process_observe_now(process);
	request->process = process_ref(process);
	return 0;
}

static int check_access(struct request *request)
{
	if (request->route->access != ACCESS_OWNER || request_owns(request, request->process))
		return 0;
	return request_fail(request, 403, PERFD_ERROR_FORBIDDEN,
			    "process %d is not yours, or has not always been open to you; "
			    "only its owner and root may see this",
			    request->process->pid);
}

int route_admit(struct request *request)
{
	int r = find_route(request) ?: check_parameters(request);

	if (r == 0 && request->route->access != ACCESS_ANYONE)
		r = find_process(request) ?: check_access(request);
	return r;
}

bool route_takes_body(const struct request *request)
{
	return request->route->handle == handle_map_add;
}

int route_run(struct request *request)
{
	/* The process may have changed hands while the request was arriving or waiting. */
	int r = check_access(request) ?: reply_init(&request->reply);

	request->status = request->status ?: 200;
	r = r ?: request->route->handle(request);
	if (r == REQUEST_WAIT) {
		request->has_waited = true;
		reply_deinit(&request->reply);
	} else if (r < 0 && request->status < 400) {
		request_fail(request, r == -ENOMEM ? 503 : 500,
			     r == -ENOMEM ? PERFD_ERROR_BUSY : PERFD_ERROR_INTERNAL, "%s",
			     strerror(-r));
	}
	return r;
}
