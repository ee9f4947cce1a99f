#include "query/roster.h"

#include "profile/container.h"

struct merged_run {
	int64_t run_ms;
	pid_t pid;
	uint32_t thread;
	uint64_t folded; /* The number of a folded series, which is joined with no other; or 0. */

	struct run run;
};

#define MERGED_SHAPE SHAPE(struct merged_run, offsetof(struct merged_run, run))
#define GROUP_SHAPE SHAPE(struct group, sizeof(uint64_t))

const char *const grouping_names[N_GROUPINGS] = { "comm",   "uid",	 "cgroup", "unit",
						  "thread", "container", "pod" };

static bool clear_thread(struct series *series, const struct table *source, void *context)
{
	series->thread = 0;
	return true;
}

static struct run *find_merged(struct roster *roster, const struct merged_run *key)
{
	uint32_t number = set_add(&roster->merged, MERGED_SHAPE, key);

	return number ? &((struct merged_run *)roster->merged.items)[number].run : NULL;
}

/* A run has several series if it was renamed or moved. The newest describes it. */
static int add_series(struct roster *roster, uint32_t number, const struct counts *counts)
{
	const struct series *series = table_series(roster->table, number);
	struct merged_run key = { series->run_ms, series->pid, series->thread,
				  series->pid == PID_FOLDED ? number : 0 };
	struct run *run = find_merged(roster, &key);
	bool was_roots;
	int64_t end_ms;

	if (!run)
		return -ENOMEM;
	was_roots = run->was_sampled && run->owner == 0;
	end_ms = run->end_ms;
	run_from_series(run, roster->table, series);
	run->owner = was_roots ? 0 : run->owner;
	run->end_ms = MAX(run->end_ms, end_ms);
	run->was_sampled = true;

	counts_add(&run->total, counts);
	counts_add(&roster->total, counts);
	return 0;
}

int roster_from_query(struct roster *roster, struct query *query, bool by_thread)
{
	CLEANUP(merge_deinit) struct merge merge = {};
	int r = query_merge(
		query, (struct merge_rules){ .project = by_thread ? NULL : clear_thread }, &merge);

	if (r == 0 && query->max_bytes &&
	    merge_bytes(&merge) + merge.tallies.n_open * sizeof(struct merged_run) >
		    query->max_bytes)
		return -E2BIG;
	roster->table = TAKE(merge.table);
	r = r ?: set_reserve(&roster->merged, MERGED_SHAPE, merge.tallies.n_open);
	FOR_EACH_TALLY (&merge.tallies, tally)
		r = r ?: add_series(roster, tally->series, &tally->counts);
	return r;
}

int roster_add_idle(struct roster *roster, const struct run *idle)
{
	struct run *run = find_merged(roster, &(struct merged_run){ idle->run_ms, idle->pid });

	if (run && !run->was_sampled) {
		*run = *idle;
		run->total = (struct counts){};
	}
	return run ? 0 : -ENOMEM;
}

int roster_finish(struct roster *roster)
{
	if (RESERVE(roster->runs, roster->capacity, roster->merged.n) < 0)
		return -ENOMEM;
	for (uint32_t i = 1; i < roster->merged.n; i++)
		roster->runs[roster->n_runs++] =
			&((struct merged_run *)roster->merged.items)[i].run;
	return 0;
}

bool ledger_has_folded(const struct ledger *ledger, const struct selection *selection)
{
	if (ledger->folded && selection_is_by_process(selection))
		return true;
	for (const struct folded_run *folded = ledger->folded; folded; folded = folded->hh.next)
		if (selection_matches(selection, &folded->run))
			return true;
	return false;
}

static void add_if_selected(struct roster *roster, const struct selection *selection,
			    struct run *run)
{
	if (!selection_matches(selection, run))
		return;
	roster->runs[roster->n_runs++] = run;
	counts_add(&roster->total, &run->total);
}

int roster_from_ledger(struct roster *roster, const struct ledger *ledger,
		       const struct selection *selection)
{
	if (RESERVE(roster->runs, roster->capacity,
		    ledger->n_runs + HASH_COUNT(ledger->folded) + 1) < 0)
		return -ENOMEM;
	if (!selection_is_filtered(selection)) {
		roster->total = ledger->total;
		for (; roster->n_runs < ledger->n_runs; roster->n_runs++)
			roster->runs[roster->n_runs] = ledger->runs[roster->n_runs];
		for (struct folded_run *folded = ledger->folded; folded; folded = folded->hh.next)
			roster->runs[roster->n_runs++] = &folded->run;
		return 0;
	}

	for (size_t i = 0; i < ledger->n_runs; i++)
		add_if_selected(roster, selection, ledger->runs[i]);
	for (struct folded_run *folded = ledger->folded; folded; folded = folded->hh.next)
		add_if_selected(roster, selection, &folded->run);
	return 0;
}

void roster_deinit(struct roster *roster)
{
	free(roster->runs);
	table_free(roster->table);
	set_deinit(&roster->merged);
	*roster = (struct roster){};
}

const char *grouping_name_of(enum grouping by, const struct run *run, char spare[GROUP_NAME_SIZE])
{
	switch (by) {
	case BY_UID:
		snprintf(spare, GROUP_NAME_SIZE, "%u", run->uid);
		return run->uid == UID_UNKNOWN ? NULL : spare;
	case BY_CGROUP:
		return run->cgroup;
	case BY_UNIT:
		return run->unit;
	case BY_THREAD:
		return run->thread;
	case BY_CONTAINER:
		return container_of_cgroup(run->cgroup, spare);
	case BY_POD:
		return pod_of_cgroup(run->cgroup, spare);
	default:
		return run->comm;
	}
}

uint32_t groups_find(struct groups *groups, enum grouping by, const struct run *run)
{
	char spare[GROUP_NAME_SIZE];
	uint64_t name = texts_add(&groups->names, grouping_name_of(by, run, spare));

	if (groups->names.buffer.failed)
		return 0;
	return set_find(&groups->set, GROUP_SHAPE, &name)
		       ?: set_add(&groups->set, GROUP_SHAPE, &(struct group){ name });
}

int groups_init(struct groups *groups, const struct roster *roster, enum grouping by)
{
	for (size_t i = 0; i < roster->n_runs; i++) {
		const struct run *run = roster_step(roster, i, sizeof(*run));
		uint32_t number = groups_find(groups, by, run);

		if (number == 0)
			return -ENOMEM;
		counts_add(&groups_get(groups, number)->counts, &run->total);
		groups_get(groups, number)->n_runs +=
			run->pid == PID_FOLDED ? run->total.of[COUNT_RUNS] : 1;
	}
	return 0;
}

void groups_deinit(struct groups *groups)
{
	texts_deinit(&groups->names);
	set_deinit(&groups->set);
}
