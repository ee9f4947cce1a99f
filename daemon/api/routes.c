#include "api/routes.h"

#include "api/selecting.h"
#include "protocol.h"

#define LIST " limit sort"

/* A view has two routes: one for any selection, and one for a process. */
/* clang-format off */
#define VIEW(name, access, parameters, handle) \
	{ "GET", PERFD_PATH_##name, access, SELECTION_PARAMETERS parameters, handle }, \
	{ "GET", PERFD_PATH_PROCESS_##name, access, PROCESS_PARAMETERS parameters, handle }
/* clang-format on */

const struct route routes[] = {
	{ "GET", PERFD_PATH_STATUS, ACCESS_ANYONE, "", handle_status },
	{ "GET", PERFD_PATH_METRICS, ACCESS_ANYONE, "", handle_metrics },
	{ "GET", PERFD_PATH_PROCESSES, ACCESS_ANYONE, SELECTION_PARAMETERS LIST " search reverse",
	  handle_processes },
	{ "GET", PERFD_PATH_GROUPS, ACCESS_ANYONE, SELECTION_PARAMETERS LIST " search reverse by",
	  handle_groups },
	{ "GET", PERFD_PATH_PROCESS, ACCESS_ANYONE, PROCESS_PARAMETERS, handle_process },
	VIEW(HISTORY, ACCESS_ANYONE, " step by limit", handle_history),

	VIEW(FUNCTIONS, ACCESS_OWNER, LIST " search reverse", handle_functions),
	VIEW(STACKS, ACCESS_OWNER, " limit callers callees module offset compact", handle_stacks),
	VIEW(BRANCHES, ACCESS_OWNER, LIST " reverse type function module offset", handle_branches),
	VIEW(CALLS, ACCESS_OWNER, LIST " function module", handle_calls),
	VIEW(CODE, ACCESS_OWNER, " function module offset", handle_code),
	VIEW(FINDINGS, ACCESS_OWN_PART, "", handle_findings),
	{ "GET", PERFD_PATH_DIFF, ACCESS_OWNER,
	  SELECTION_PARAMETERS " " BASE_PARAMETERS LIST " search reverse nodes", handle_diff },
	{ "GET", PERFD_PATH_PPROF, ACCESS_OWNER, SELECTION_PARAMETERS " seconds", handle_pprof },

	{ "GET", PERFD_PATH_SYMBOLS, ACCESS_OWNER, SELECTION_PARAMETERS " " BASE_PARAMETERS " base",
	  handle_symbols },
	{ "POST", PERFD_PATH_SYMBOLS, ACCESS_OWN_PART, "cache", handle_symbol_search },

	{ "GET", PERFD_PATH_REGIONS, ACCESS_OWN_PART, "start_time_ms run reverse" LIST,
	  handle_regions },
	{ "GET", PERFD_PATH_MAPS, ACCESS_OWNER, "start_time_ms run", handle_map_list },
	{ "POST", PERFD_PATH_MAPS, ACCESS_CHANGE, "name", handle_map_add },
	{ "DELETE", PERFD_PATH_MAPS, ACCESS_CHANGE, "name", handle_map_remove },

	{ "GET", PERFD_PATH_EXPORT, ACCESS_OWNER, SELECTION_PARAMETERS " merged", handle_export },
	{ "GET", PERFD_PATH_PROFILES, ACCESS_OWNER, SELECTION_PARAMETERS LIST " after",
	  handle_profiles },
	{ "GET", PERFD_PATH_PROFILE, ACCESS_OWNER, SELECTION_PARAMETERS " cursor limit",
	  handle_profile_rows },

	{ "GET", PERFD_PATH_RECORDINGS, ACCESS_OWN_PART, "", handle_recordings },
	{ "POST", PERFD_PATH_RECORDINGS, ACCESS_OWN_PART,
	  "pid cgroup frequency window_instructions", handle_recording_start },
	{ "GET", PERFD_PATH_RECORDING, ACCESS_OWN_PART, "", handle_recording },
	{ "DELETE", PERFD_PATH_RECORDING, ACCESS_OWN_PART, "", handle_recording_delete },
	{ "POST", PERFD_PATH_RECORDING_STOP, ACCESS_OWN_PART, "", handle_recording_stop },
};

const size_t n_routes = ARRAY_SIZE(routes);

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

static int check_parameters(struct request *request)
{
	const char *known = request->route->parameters;

	for (size_t i = 0; i < request->n_parameters; i++) {
		const char *key = request->parameters[i].key;

		if (!parameters_include(known, key))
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

static int check_access(struct request *request)
{
	const struct process *process = request->process;

	if (request->route->access == ACCESS_CHANGE && process && !request_is_root(request) &&
	    !process_is_owned_by(process, request->caller.uid))
		return request_fail_not_owner(request, process->pid, "change its maps");
	return request->route->access == ACCESS_OWNER ? request_check_owner(request) : 0;
}

int route_admit(struct request *request)
{
	int r = find_route(request) ?: check_parameters(request) ?: request_select(request);

	if (r == 0 && skip_prefix(request->route->path, PERFD_PATH_PROCESS))
		r = request_select_process(request);
	return r ?: check_access(request);
}

bool route_takes_body(const struct request *request)
{
	return request->route->handle == handle_map_add;
}

int route_run(struct request *request)
{
	int r;

	if (request->is_running)
		return REQUEST_WAIT;

	/*
	 * The process may have changed its user while the request was arriving or waiting. A list
	 * of pids is not checked again, since that is slow, and the merge applies the rules anyway.
	 */
	r = (request->process ? check_access(request) : 0) ?: request->route->handle(request);
	if (r == REQUEST_WAIT)
		request->has_waited = true;
	else if (r == -ENOMEM && request->status == 0)
		request_fail(request, 503, PERFD_ERROR_BUSY, "%s", strerror(-r));
	else if (r < 0 && request->status == 0)
		request_fail(request, 500, PERFD_ERROR_INTERNAL, "%s", strerror(-r));
	return r;
}
