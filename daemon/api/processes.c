/* The routes that list processes, alone or in groups. */
#include "api/ranking.h"
#include "api/routes.h"
#include "protocol.h"

/* Processes and groups share the first four, which are counters. */
static const char *const process_sorts[] = {
	"cpu_ns", "samples", "kernel_samples", "branches", "pid", "start_time_ms", "comm",
};
static const char *const group_sorts[] = {
	"cpu_ns", "samples", "kernel_samples", "branches", "processes", "name",
};
static const enum counter sort_counters[] = {
	COUNT_CPU_NS,
	COUNT_SAMPLES,
	COUNT_KERNEL_SAMPLES,
	COUNT_TAKEN,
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

static const char *const groupings[] = { "comm", "uid", "cgroup", "unit" };
enum {
	BY_COMM,
	BY_UID,
	BY_CGROUP,
	BY_UNIT
};

/* The processes that a request is about, and their sum. */
struct selection {
	struct window window;
	const char *comm;
	const char *cgroup;
	const char *unit;
	uint64_t uid;
	bool filtered;
	struct counts total;
};

struct group {
	const char *name; /* Empty if unknown. */
	uint64_t n_processes;
	struct counts counts;
	char uid[12];
	UT_hash_handle hh;
};

static const char *unit_of(const struct process *process)
{
	return process->cgroup ? process->cgroup->unit : NULL;
}

static int selection_init(struct selection *selection, struct request *request)
{
	int r;

	*selection = (struct selection){
		.comm = request_text(request, "comm"),
		.cgroup = request_text(request, "cgroup"),
		.unit = request_text(request, "unit"),
		.uid = UID_UNKNOWN,
	};
	r = request_window(request, 0, &selection->window)
		    ?: request_number(request, "uid", 0, UID_UNKNOWN - 1, &selection->uid);
	if (r < 0)
		return r;

	selection->filtered = selection->comm || selection->cgroup || selection->unit ||
			      selection->uid != UID_UNKNOWN;
	if (!selection->filtered)
		selection->total =
			tally_since(&request->pipeline->stats.tally, selection->window.start_s);
	return 0;
}

/* The kernel cuts a name at 15 bytes, and users do not. */
static bool comm_matches(const struct process *process, const char *comm)
{
	return strncmp(process->comm, comm, sizeof(process->comm) - 1) == 0;
}

static bool selection_take(struct selection *selection, const struct process *process)
{
	const struct tally *tally = process_tally(process);
	struct counts counts;

	if (!process->regions &&
	    (!process->stats || tally->history.last_second < selection->window.start_s))
		return false;
	if (!selection->filtered)
		return true;

	if ((selection->comm && !comm_matches(process, selection->comm)) ||
	    (selection->uid != UID_UNKNOWN && process->uid != selection->uid) ||
	    (selection->cgroup && !cgroup_is_within(process->cgroup, selection->cgroup)) ||
	    (selection->unit && !streq(unit_of(process) ?: "", selection->unit)))
		return false;
	counts = tally_since(tally, selection->window.start_s);
	counts_add(&selection->total, &counts);
	return true;
}

static void reply_selection(struct request *request, const struct selection *selection,
			    struct ranking *ranking)
{
	const struct measured *measured = &request->pipeline->stats.measured;

	reply_window(request, &selection->window);
	ranking_finish(ranking, &request->reply);
	reply_samples(&request->reply, &selection->total, measured);
	reply_branches(&request->reply, "total", &selection->total, measured);
}

/* Where time is not measured, the number of samples stands in for it. */
static uint64_t sort_key(const struct counts *total, const struct counts *before, size_t sort,
			 const struct measured *measured)
{
	if (sort_counters[sort] == COUNT_CPU_NS && !measured->cpu_ns)
		return counts_all_samples(total) - counts_all_samples(before);
	return total->of[sort_counters[sort]] - before->of[sort_counters[sort]];
}

static struct ranked rank_process(const struct request *request, const struct process *process,
				  size_t sort, const struct window *window)
{
	const struct tally *tally = process_tally(process);
	struct ranked row = { .tie = process->pid, .item = process };

	if (sort == SORT_COMM)
		row.name = process->comm;
	else if (sort == SORT_START_TIME)
		row.key = ~process->start_time_ms;
	else if (sort != SORT_PID)
		row.key = sort_key(&tally->total,
				   history_before(&tally->history, &tally->total, window->start_s),
				   sort, &request->pipeline->stats.measured);
	return row;
}

static void reply_process(struct request *request, const struct process *process,
			  const struct window *window)
{
	const struct measured *measured = &request->pipeline->stats.measured;
	struct counts counts = tally_since(process_tally(process), window->start_s);
	bool owner = request_owns(request, process);
	struct reply *reply = &request->reply;

	/* After an exec, it is not known whose the new program is until it has been looked at. */
	bool shows_exe = owner && (request_is_privileged(request) || !process->new_image);

	reply_number(reply, "pid", process->pid);
	reply_number_if(reply, "start_time_ms", process->start_time_ms, process->start_time_ms);
	reply_string(reply, "comm", process->comm[0] ? process->comm : NULL);
	reply_string(reply, "exe", shows_exe ? process->exe : NULL);
	reply_number_if(reply, "uid", process->uid != UID_UNKNOWN, process->uid);
	reply_string(reply, "cgroup", process->cgroup ? process->cgroup->path : NULL);
	reply_string(reply, "unit", unit_of(process));
	reply_bool(reply, "exited", process->exited);
	reply_bool(reply, "owner", owner);
	reply_bool(reply, "has_regions", process->regions);
	reply_samples(reply, &counts, measured);
	reply_branches(reply, "branches", &counts, measured);
}

int handle_process(struct request *request)
{
	struct window window;
	int r = request_window(request, 0, &window);

	if (r < 0)
		return r;
	reply_window(request, &window);
	reply_process(request, request->process, &window);
	return 0;
}

int handle_processes(struct request *request)
{
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	struct reply *reply = &request->reply;
	const struct process *process;
	struct selection selection;
	int r;

	r = selection_init(&selection, request)
		    ?: ranking_init(&ranking, request, process_sorts, ARRAY_SIZE(process_sorts));
	if (r < 0)
		return r;

	DL_FOREACH (request->pipeline->processes.all, process)
		if (selection_take(&selection, process))
			ranking_add(&ranking, rank_process(request, process, ranking.sort,
							   &selection.window));

	reply_selection(request, &selection, &ranking);
	reply_begin_list(reply, "processes");
	for (size_t i = 0; i < ranking.n_rows; i++) {
		reply_begin_row(reply);
		reply_process(request, ranking.rows[i].item, &selection.window);
		reply_end_row(reply);
	}
	reply_end_list(reply);
	return 0;
}

static void groups_free(struct group **groups)
{
	HASH_DESTROY(*groups, free);
}

static struct group *group_of(struct group **groups, const struct process *process, size_t by)
{
	struct group *group, key = { .name = process->comm };

	if (by == BY_UID && process->uid != UID_UNKNOWN)
		snprintf(key.uid, sizeof(key.uid), "%u", process->uid);
	if (by == BY_UID)
		key.name = key.uid;
	else if (by == BY_CGROUP)
		key.name = process->cgroup && process->cgroup->path ? process->cgroup->path : "";
	else if (by == BY_UNIT)
		key.name = unit_of(process) ?: "";

	HASH_FIND_STR(*groups, key.name, group);
	if (group || !(group = malloc(sizeof(*group))))
		return group;
	*group = key;
	if (by == BY_UID)
		group->name = group->uid;
	HASH_ADD_KEYPTR(hh, *groups, group->name, strlen(group->name), group);
	if (!HASH_ADDED(group))
		free(TAKE(group));
	return group;
}

static void rank_groups(struct ranking *ranking, const struct group *groups, size_t by,
			const struct measured *measured)
{
	for (const struct group *group = groups; group; group = group->hh.next) {
		struct ranked row = { .tie = ranking->n_matched, .item = group };

		if (ranking->sort == SORT_NAME && by == BY_UID)
			row.key = ~strtoull(group->name, NULL, 10);
		else if (ranking->sort == SORT_NAME)
			row.name = group->name;
		else if (ranking->sort == SORT_PROCESSES)
			row.key = group->n_processes;
		else
			row.key = sort_key(&group->counts, &(struct counts){}, ranking->sort,
					   measured);
		ranking_add(ranking, row);
	}
}

int handle_groups(struct request *request)
{
	const struct measured *measured = &request->pipeline->stats.measured;
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	CLEANUP(groups_free) struct group *groups = NULL;
	struct reply *reply = &request->reply;
	const struct process *process;
	struct selection selection;
	size_t by = BY_COMM;
	int r;

	r = selection_init(&selection, request)
		    ?: request_choice(request, "by", groupings, ARRAY_SIZE(groupings), &by)
		    ?: ranking_init(&ranking, request, group_sorts, ARRAY_SIZE(group_sorts));
	if (r < 0)
		return r;

	DL_FOREACH (request->pipeline->processes.all, process) {
		struct counts counts;
		struct group *group;

		if (!selection_take(&selection, process))
			continue;
		group = group_of(&groups, process, by);
		if (!group)
			return -ENOMEM;
		counts = tally_since(process_tally(process), selection.window.start_s);
		counts_add(&group->counts, &counts);
		group->n_processes++;
	}
	rank_groups(&ranking, groups, by, measured);

	reply_string(reply, "by", groupings[by]);
	reply_selection(request, &selection, &ranking);
	reply_begin_list(reply, "groups");
	for (size_t i = 0; i < ranking.n_rows; i++) {
		const struct group *group = ranking.rows[i].item;

		reply_begin_row(reply);
		reply_string(reply, "name", group->name[0] ? group->name : NULL);
		reply_number(reply, "processes", group->n_processes);
		reply_samples(reply, &group->counts, measured);
		reply_branches(reply, "branches", &group->counts, measured);
		reply_end_row(reply);
	}
	reply_end_list(reply);
	return 0;
}
