#include "api/selecting.h"

#include "duration.h"
#include "protocol.h"

#define WINDOW_STEPS 60

bool parameters_include(const char *list, const char *key)
{
	while (*list) {
		size_t length = strcspn(list, " ");

		if (length == strlen(key) && memcmp(list, key, length) == 0)
			return true;
		list += length + (list[length] == ' ');
	}
	return false;
}

static int parse_pids(struct request *request, const char *text)
{
	struct selection *selection = &request->selection;
	CLEANUP(freep) char *copy = strdup(text);

	if (!copy)
		return -ENOMEM;
	for (char *rest = copy; rest;) {
		uint64_t pid;

		if (selection->n_pids == SELECTION_PIDS_MAX ||
		    parse_number(strsep(&rest, ","), 0, INT32_MAX, &pid) < 0)
			return request_fail(
				request, 400, PERFD_ERROR_BAD_REQUEST,
				"pid is \"%.40s\", but must be up to %d process ids with "
				"commas between them",
				text, SELECTION_PIDS_MAX);
		selection->pids[selection->n_pids++] = pid;
	}
	return 0;
}

struct span request_window(const struct request *request, int64_t length_ms)
{
	int64_t now_ms = request->store->catalog.now_ms,
		step_ms = step_for(length_ms, WINDOW_STEPS);

	return (struct span){ MAX(now_ms - length_ms, 0) / step_ms * step_ms, now_ms + 1 };
}

static int parse_window(struct request *request, const char *text)
{
	int64_t length_ms;

	if (request_text(request, "since") || request_text(request, "until"))
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "give a window, or since and until, but not both");
	if (streq(text, "all"))
		return 0;
	if (duration_parse(text, MS_PER_S, PERFD_WINDOW_MAX_S * MS_PER_S, &length_ms) < 0)
		return request_fail(
			request, 400, PERFD_ERROR_BAD_REQUEST,
			"window is \"%.40s\", but must be all, or from 1s to 1h; a longer range "
			"takes since. The units are " DURATION_UNITS,
			text);
	request->selection.range = request_window(request, length_ms);
	return 0;
}

static bool names_times(const struct request *request)
{
	return request_text(request, "since") || request_text(request, "until");
}

static int parse_times(struct request *request)
{
	uint64_t since_ms = 0, until_ms = TIME_MAX_MS;
	int r = request_number(request, "since", 0, TIME_MAX_MS - 1, &since_ms)
			?: request_number(request, "until", 1, TIME_MAX_MS, &until_ms);

	if (r == 0 && since_ms >= until_ms)
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "the range is empty: since must come before until");
	request->selection.range = (struct span){ since_ms, until_ms };
	return r;
}

static int choose_store(struct request *request)
{
	struct recording *recording = NULL;
	uint64_t id = 0;
	int r = request_number(request, "recording", 1, UINT32_MAX, &id);

	if (r == 0 && id)
		r = request_find_recording(request, id, &recording);
	if (r == 0)
		request->store = store_ref(recording ? recording->store : request->pipeline->store);
	return r;
}

static bool is_for_all_users(const struct request *request)
{
	return streq(request_text(request, "uid") ?: "", "all");
}

int request_select(struct request *request)
{
	const char *pids = request_text(request, "pid"), *window = request_text(request, "window");
	struct selection *selection = &request->selection;
	uint64_t uid = UID_UNKNOWN, start_ms = 0, run_ms = 0;
	int r = choose_store(request)
			?: request_number(request, "start_time_ms", 1, TIME_MAX_MS, &start_ms)
			?: request_number(request, "run", 1, TIME_MAX_MS, &run_ms);

	if (r == 0 && !is_for_all_users(request))
		r = request_number(request, "uid", 0, UID_UNKNOWN - 1, &uid);
	*selection = (struct selection){
		.start_ms = start_ms,
		.run_ms = run_ms,
		.uid = uid,
		.comm = request_text(request, "comm"),
		.thread = request_text(request, "thread"),
		.cgroup = request_text(request, "cgroup"),
		.unit = request_text(request, "unit"),
		.container = request_text(request, "container"),
		.pod = request_text(request, "pod"),
		.sees_all = request_sees_all(request),
		.viewer = request->caller.uid,
	};
	if (r == 0 && pids)
		r = parse_pids(request, pids);
	if (r == 0 && window)
		return parse_window(request, window);
	return r == 0 && names_times(request) ? parse_times(request) : r;
}

/* Its runs keep the start time that was known when the first began. */
static int64_t start_of(const struct process *process)
{
	const struct feed *feed = process->feed;

	return feed && feed->n_runs > 0 ? feed->runs[0]->start_ms : process->start_time_ms;
}

static bool is_selected(const struct selection *selection, const struct process *process)
{
	const struct feed *feed = process->feed;
	bool has_run = !selection->run_ms;

	for (size_t i = 0; feed && i < feed->n_runs; i++)
		has_run |= feed->runs[i]->run_ms == selection->run_ms;
	return has_run && (!selection->start_ms || selection->start_ms == start_of(process));
}

/* The newest holder of @pid, unless the selection tells of an earlier one. */
static struct process *find_process(const struct request *request, pid_t pid)
{
	const struct process_table *table = &request->pipeline->processes;
	struct process *process = process_table_find(table, pid);

	if (!request->selection.start_ms && !request->selection.run_ms)
		return process;
	if (process && is_selected(&request->selection, process))
		return process;
	DL_FOREACH (table->all, process)
		if (process->pid == pid && is_selected(&request->selection, process))
			break;
	return process;
}

int request_select_process(struct request *request)
{
	struct selection *selection = &request->selection;
	struct process *process;

	if (request->id > INT32_MAX)
		return request_fail_no_process(request);
	request->is_of_process = true;
	selection->pids[selection->n_pids++] = request->id;

	/* It may have started or exited a moment ago. */
	pipeline_catch_up(request->pipeline, 0);
	process = find_process(request, request->id);
	request->wants_newest =
		!process && !names_times(request) && !selection->start_ms && !selection->run_ms;
	if (!process)
		return 0;

	/* It may also have closed itself to its user since its last sample. */
	if (!selection->sees_all || process->uid == UID_UNKNOWN) {
		process_observe_now(process);
		resolver_describe(process);
	}
	if (!names_times(request))
		selection->start_ms = start_of(process);
	request->process = process_ref(process);
	return 0;
}

/* History may hold an earlier process of the caller's with the same pid, or an earlier program. */
static bool is_refused(const struct request *request, pid_t pid)
{
	const struct selection *selection = &request->selection;
	const struct run *run = NULL;
	struct process *process;

	if (names_times(request))
		return false;
	if (selection->run_ms)
		run = ledger_find(&request->pipeline->ledger, pid, 0, selection->run_ms);
	if (run)
		return !selection_may_see(selection, run->owner);

	process = request->process ?: find_process(request, pid);
	if (process && process->owner == UID_UNKNOWN)
		process_observe_now(process);
	return process && !request_may_see(request, process);
}

int request_check_owner(struct request *request)
{
	const struct selection *selection = &request->selection;

	if (selection->sees_all)
		return 0;
	if (is_for_all_users(request) ||
	    (selection->uid != UID_UNKNOWN && selection->uid != selection->viewer))
		return request_fail(request, 403, PERFD_ERROR_FORBIDDEN,
				    "only root may see other users' profiles");
	for (size_t i = 0; i < selection->n_pids; i++)
		if (is_refused(request, selection->pids[i]))
			return request_fail_not_owner(request, selection->pids[i], "see this");
	return 0;
}

/* Copies those of the request's parameters that are in @list after @prefix. Returns how many. */
static size_t pass_on(const struct request *request, const char *prefix, const char *list,
		      struct request *base)
{
	size_t n_before = base->n_parameters;

	for (size_t i = 0; i < request->n_parameters; i++) {
		const char *key = skip_prefix(request->parameters[i].key, prefix);

		if (!key || !parameters_include(list, key))
			continue;
		base->parameters[base->n_parameters].key = key;
		base->parameters[base->n_parameters++].value = request->parameters[i].value;
	}
	return base->n_parameters - n_before;
}

/* Returns whether the base says anything of its own. */
static bool fill_base(const struct request *request, struct request *base)
{
	static const char *const aspects[] = {
		RANGE_PARAMETERS,
		"pid start_time_ms run comm uid cgroup unit container pod",
		"thread",
	};
	bool has_own = false;

	for (size_t i = 0; i < ARRAY_SIZE(aspects); i++)
		if (pass_on(request, "base_", aspects[i], base) > 0)
			has_own = true;
		else
			pass_on(request, "", aspects[i], base);
	return has_own;
}

int request_select_base(struct request *request)
{
	struct request *base;
	int r;

	if (request->base)
		return 0;
	base = request->base = malloc(sizeof(*base));
	if (!base)
		return -ENOMEM;
	*base = (struct request){
		.pipeline = request->base_pipeline ?: request->pipeline,
		.caller = request->caller,
		.is_admin = request->is_admin,
		.body_fd = -1,
	};
	if (!fill_base(request, base) && !request->base_pipeline)
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "say what to compare with, such as base_since and base_until");

	r = request_select(base) ?: request_check_owner(base);
	request->status = base->status;
	if (base->status)
		request->reply = EXCHANGE(base->reply, (struct reply){});
	return r;
}

void request_select_for_export(struct request *request)
{
	struct selection *selection = &request->selection;
	struct recording *recording;

	if (request_text(request, "uid") || selection->n_pids > 0 || request_is_of_replay(request))
		return;
	selection->uid = request->caller.uid;

	/* Whoever records a process means its user's samples. */
	DL_FOREACH (request->pipeline->recordings.all, recording)
		if (recording->store == request->store && recording->target && selection->sees_all)
			selection->uid = recording->target->uid;
}
