/* The routes that list runs, alone or in groups. */
#include "api/answer.h"
#include "api/fields.h"
#include "api/ranking.h"
#include "api/routes.h"
#include "query/roster.h"

/* After a restart of perfd, a process's start time may be worked out a little differently. */
#define START_SLACK_MS MS_PER_S

/* Processes and groups share the first five, which are counters. */
static const char *const process_sorts[] = {
	"cpu_ns",	 "samples", "kernel_samples", "branches",
	"unpredictable", "pid",	    "start_time_ms",  "comm",
};
static const char *const group_sorts[] = {
	"cpu_ns", "samples", "kernel_samples", "branches", "unpredictable", "processes", "name",
};
static const enum counter sort_counters[] = {
	COUNT_CPU_NS, COUNT_SAMPLES, COUNT_KERNEL_SAMPLES, COUNT_TAKEN, COUNT_MISS_NS,
};
enum {
	SORT_PID = ARRAY_SIZE(sort_counters),
	SORT_START_TIME,
	SORT_COMM
};
enum {
	SORT_PROCESSES = ARRAY_SIZE(sort_counters),
	SORT_NAME
};

static void free_roster(void *roster)
{
	roster_deinit(roster);
	free(roster);
}

static bool is_by_thread(const struct request *request)
{
	return strcasecmp(request_text(request, "by") ?: "", grouping_names[BY_THREAD]) == 0;
}

static int merge_roster(struct request *request)
{
	return roster_from_query(request->state, &request->query, is_by_thread(request));
}

/*
 * Groups need every sample, which folded runs keep. The unfiltered list of processes shows only
 * recent runs, and reports GAP_FOLDED. Any other answer needs each selected run to be listed.
 */
static bool ledger_has_answer(const struct request *request, const struct ledger *ledger)
{
	const struct selection *selection = &request->selection;
	bool is_groups = request->route->handle == handle_groups;

	if (is_groups && !selection_is_by_process(selection) && !request_text(request, "search"))
		return !ledger->is_partial;
	if (!is_groups && !selection_is_filtered(selection) && !request_text(request, "search"))
		return true;
	return !ledger->is_partial && !ledger_has_folded(ledger, selection);
}

/* Returns 1 if the ledger has the answer, which then takes no merging. */
static int try_ledger(struct request *request, struct roster *roster)
{
	const struct selection *selection = &request->selection;
	const struct ledger *ledger = &request->pipeline->ledger;

	if (request->store != request->pipeline->store || selection->range.end_ms ||
	    selection->thread || is_by_thread(request) || request->wants_newest)
		return 0;
	if (!request->is_of_process && !ledger_has_answer(request, ledger))
		return 0;

	store_close_tallies(request->store);
	if (roster_from_ledger(roster, ledger, selection) < 0)
		return -ENOMEM;
	if (request->is_of_process && roster->n_runs == 0)
		return 0;
	return query_init_range(&request->query, request->store, selection) ?: 1;
}

/* A process with regions is listed even if it was not sampled. */
static int add_runs_with_regions(const struct request *request, struct roster *roster)
{
	const struct selection *selection = &request->selection;
	const struct ledger *ledger = &request->pipeline->ledger;
	int r = 0;

	if (request->store != request->pipeline->store || request_text(request, "until"))
		return 0;
	for (size_t i = 0; r == 0 && i < ledger->n_runs; i++)
		if (ledger->runs[i]->has_regions && selection_matches(selection, ledger->runs[i]))
			r = roster_add_idle(roster, ledger->runs[i]);
	return r;
}

/* Makes the request's `state` the roster of its selection. Returns what a handler does. */
static int gather(struct request *request)
{
	int r;

	if (!request->state) {
		request->state = calloc(1, sizeof(struct roster));
		request->free_state = free_roster;
		r = request->state ? try_ledger(request, request->state) : -ENOMEM;
		if (r != 0)
			return MIN(r, 0);
	}
	r = request_answer(request, 0, merge_roster);
	r = r ?: add_runs_with_regions(request, request->state);
	return r ?: roster_finish(request->state);
}

/* The process that @run is or was of, if perfd follows it. */
static const struct process *process_of(const struct request *request, const struct run *run)
{
	const struct process *process =
		request->process ?: process_table_find(&request->pipeline->processes, run->pid);

	if (!process || llabs(process->start_time_ms - run->start_ms) > START_SLACK_MS)
		return NULL;
	return process;
}

/* When the run ended; -1 if that is unknown, and 0 if it has not. */
static int64_t end_of(const struct request *request, const struct run *run,
		      const struct process *process)
{
	const struct feed *feed = process ? process->feed : NULL;

	for (size_t i = 0; feed && i < feed->n_runs; i++)
		if (feed->runs[i]->run_ms == run->run_ms && feed->runs[i]->end_ms)
			return feed->runs[i]->end_ms;
	if (run->end_ms)
		return run->end_ms;
	if (process)
		return process->exited ? process->end_time_ms : 0;
	return request_is_of_replay(request) ? 0 : -1;
}

static void reply_run(struct request *request, const struct run *run)
{
	const struct process *process = process_of(request, run);
	bool is_owner = selection_may_see(&request->selection, run->owner);
	int64_t end_ms = end_of(request, run, process);
	struct reply *reply = &request->reply;
	char spare[GROUP_NAME_SIZE];

	reply_number(reply, "pid", run->pid);
	reply_number_if(reply, "start_time_ms", run->start_ms, run->start_ms);
	reply_number_if(reply, "run", run->run_ms, run->run_ms);
	reply_number_if(reply, "end_time_ms", end_ms > 0, end_ms);
	reply_string(reply, "comm", run->comm);
	reply_string(reply, "exe", is_owner ? run->exe : NULL);
	reply_number_if(reply, "uid", run->uid != UID_UNKNOWN, run->uid);
	reply_string(reply, "cgroup", run->cgroup);
	reply_string(reply, "unit", run->unit);
	reply_string(reply, "container", grouping_name_of(BY_CONTAINER, run, spare));
	reply_string(reply, "pod", grouping_name_of(BY_POD, run, spare));
	reply_bool(reply, "exited", end_ms != 0);
	reply_bool(reply, "owner", is_owner);
	reply_bool(reply, "has_regions", run->has_regions || (process && process->regions));
	reply_samples(reply, &run->total, request->query.measured);
	reply_branches(reply, "branches", &run->total, request->query.measured);
}

static int compare_runs(const void *a, const void *b)
{
	return COMPARE((*(struct run *const *)a)->run_ms, (*(struct run *const *)b)->run_ms);
}

/* Describes the process as it is now; or, if that is not what was asked about, its last run. */
static bool describe_whole(const struct request *request, const struct roster *roster,
			   struct run *ret)
{
	const struct selection *selection = &request->selection;
	const struct process *process = request->process;
	const struct run *last = roster->n_runs > 0 ? roster->runs[roster->n_runs - 1] : NULL;

	if (process && !selection->run_ms && (!last || process_of(request, last))) {
		*ret = (struct run){ .pid = process->pid,
				     .start_ms = selection->start_ms ?: process->start_time_ms };
		run_borrow_from_process(ret, process);
		return true;
	}
	if (!last)
		last = ledger_find(&request->pipeline->ledger, request->id, selection->start_ms,
				   selection->run_ms);
	if (last)
		*ret = *last;
	return last;
}

int handle_process(struct request *request)
{
	struct reply *reply = &request->reply;
	const struct roster *roster;
	struct run whole;
	int r = gather(request);

	if (r != 0)
		return r;
	roster = request->state;
	if (roster->n_runs > 1)
		qsort(roster->runs, roster->n_runs, sizeof(*roster->runs), compare_runs);
	if (!describe_whole(request, roster, &whole))
		return request_fail_no_process(request);
	whole.total = roster->total;

	reply_coverage(reply, &request->query);
	reply_run(request, &whole);
	reply_begin_array(reply, "programs");
	for (size_t i = 0; i < roster->n_runs; i++) {
		reply_begin_object(reply, NULL);
		reply_run(request, roster->runs[i]);
		reply_end_object(reply);
	}
	reply_end_array(reply);
	return 0;
}

/* Where time is not measured, the number of samples stands in for it. */
static uint64_t sort_key(const struct counts *counts, size_t sort, unsigned int measured)
{
	if (sort_counters[sort] == COUNT_CPU_NS && !(measured & MEASURED_CPU_NS))
		return counts_all_samples(counts);
	return counts->of[sort_counters[sort]];
}

static bool is_found(const struct ranking *ranking, const struct run *run)
{
	char pid[16];

	if (!ranking->search)
		return true;
	snprintf(pid, sizeof(pid), "%d", run->pid);
	return streq(pid, ranking->search) || ranking_finds(ranking, run->comm) ||
	       ranking_finds(ranking, run->cgroup) || ranking_finds(ranking, run->thread);
}

/* Leaves in @roster what the request searches for. */
static void search(struct roster *roster, const struct ranking *ranking)
{
	size_t n = 0;

	if (!ranking->search)
		return;
	roster->total = (struct counts){};
	for (size_t i = 0; i < roster->n_runs; i++) {
		if (!is_found(ranking, roster->runs[i]))
			continue;
		counts_add(&roster->total, &roster->runs[i]->total);
		roster->runs[n++] = roster->runs[i];
	}
	roster->n_runs = n;
}

static void reply_envelope(struct request *request, struct ranking *ranking)
{
	const struct roster *roster = request->state;

	reply_coverage(&request->reply, &request->query);
	ranking_finish(ranking, &request->reply);
	reply_samples(&request->reply, &roster->total, request->query.measured);
	reply_branches(&request->reply, "total", &roster->total, request->query.measured);
}

static void rank_runs(struct ranking *ranking, const struct roster *roster, struct query *query)
{
	for (size_t i = 0; i < roster->n_runs; i++) {
		const struct run *run = roster_step(roster, i, CACHE_LINE_SIZE);
		struct ranked row = { .tie = (uint64_t)run->pid << 42 | run->run_ms, .item = run };

		if (ranking->sort == SORT_COMM)
			row.name = run->comm ?: "";
		else if (ranking->sort == SORT_START_TIME)
			row.key = ~run->start_ms;
		else if (ranking->sort != SORT_PID)
			row.key = sort_key(&run->total, ranking->sort, query->measured);

		if (run->pid == PID_FOLDED)
			query->gaps |= GAP_FOLDED;
		else
			ranking_add(ranking, row);
	}
}

int handle_processes(struct request *request)
{
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	struct reply *reply = &request->reply;
	int r = ranking_init(&ranking, request, process_sorts, ARRAY_SIZE(process_sorts))
			?: gather(request);

	if (r != 0)
		return r;
	search(request->state, &ranking);
	rank_runs(&ranking, request->state, &request->query);
	reply_envelope(request, &ranking);

	reply_begin_array(reply, "processes");
	for (size_t i = 0; i < ranking.n_rows; i++) {
		reply_begin_object(reply, NULL);
		reply_run(request, ranking.rows[i].item);
		reply_end_object(reply);
	}
	reply_end_array(reply);
	return 0;
}

static void rank_groups(struct ranking *ranking, const struct groups *groups, size_t by,
			unsigned int measured)
{
	for (uint32_t i = 1; i < groups->set.n; i++) {
		const struct group *group = groups_get(groups, i);
		const char *name = texts_get(&groups->names, group->name) ?: "";
		struct ranked row = { .tie = i, .item = group };

		if (ranking->sort == SORT_NAME && by == BY_UID)
			row.key = ~strtoull(name, NULL, 10);
		else if (ranking->sort == SORT_NAME)
			row.name = name;
		else if (ranking->sort == SORT_PROCESSES)
			row.key = group->n_runs;
		else
			row.key = sort_key(&group->counts, ranking->sort, measured);
		ranking_add(ranking, row);
	}
}

int handle_groups(struct request *request)
{
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	CLEANUP(groups_deinit) struct groups groups = {};
	struct reply *reply = &request->reply;
	size_t by = BY_COMM;
	int r = request_choice(request, "by", grouping_names, N_GROUPINGS, &by)
			?: ranking_init(&ranking, request, group_sorts, ARRAY_SIZE(group_sorts))
			?: gather(request);

	if (r != 0)
		return r;
	search(request->state, &ranking);
	if (groups_init(&groups, request->state, by) < 0)
		return -ENOMEM;
	rank_groups(&ranking, &groups, by, request->query.measured);
	reply_string(reply, "by", grouping_names[by]);
	reply_envelope(request, &ranking);

	reply_begin_array(reply, "groups");
	for (size_t i = 0; i < ranking.n_rows; i++) {
		const struct group *group = ranking.rows[i].item;

		reply_begin_object(reply, NULL);
		reply_string(reply, "name", texts_get(&groups.names, group->name));
		reply_number(reply, "processes", group->n_runs);
		reply_samples(reply, &group->counts, request->query.measured);
		reply_branches(reply, "branches", &group->counts, request->query.measured);
		reply_end_object(reply);
	}
	reply_end_array(reply);
	return 0;
}
