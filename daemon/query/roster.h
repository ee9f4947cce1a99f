/* The totals of a selection by run, and those added up in groups. */
#pragma once

#include "query/pod.h"
#include "query/query.h"

struct roster {
	struct run **runs;
	size_t n_runs;
	size_t capacity;
	struct counts total;

	/* The storage of `runs`, unless they are the ledger's. */
	struct table *table;
	struct set merged;
};

/* With @by_thread, a run has an entry for each name that its threads have. */
int roster_from_query(struct roster *roster, struct query *query, bool by_thread);

/* Whether @selection may match runs that the ledger has folded, and so no longer lists by pid. */
bool ledger_has_folded(const struct ledger *ledger, const struct selection *selection);

/* For the time since perfd started. The roster is valid until the ledger next changes. */
int roster_from_ledger(struct roster *roster, const struct ledger *ledger,
		       const struct selection *selection);

/* Lists a run that was not sampled, with no counts, unless the roster has it. */
int roster_add_idle(struct roster *roster, const struct run *run);

/* Fills `runs`, once nothing more is to be added to a roster from a query. */
int roster_finish(struct roster *roster);

void roster_deinit(struct roster *roster);

/* The run at @index, for a loop over all. It prefetches the first @size bytes of a later one. */
static inline struct run *roster_step(const struct roster *roster, size_t index, size_t size)
{
	const size_t lookahead = 16;

	prefetch_bytes(roster->runs[MIN(index + lookahead, roster->n_runs - 1)], size);
	return roster->runs[index];
}

enum grouping {
	BY_COMM,
	BY_UID,
	BY_CGROUP,
	BY_UNIT,
	BY_THREAD,
	BY_CONTAINER,
	BY_POD,
	N_GROUPINGS,
};

extern const char *const grouping_names[N_GROUPINGS];

#define GROUP_NAME_SIZE POD_UID_SIZE

/* The name of @run's group, which may be spelt in @spare; or NULL if that is unknown. */
const char *grouping_name_of(enum grouping by, const struct run *run, char spare[GROUP_NAME_SIZE]);

struct group {
	uint64_t name; /* In the groups' `names`. */
	uint64_t n_runs;
	struct counts counts;
};

/* Numbered from 1 to before `set.n`. */
struct groups {
	struct texts names;
	struct set set;
};

/* Finds or adds the group of @run. Returns its number, or 0 without memory. */
uint32_t groups_find(struct groups *groups, enum grouping by, const struct run *run);

int groups_init(struct groups *groups, const struct roster *roster, enum grouping by);
void groups_deinit(struct groups *groups);

static inline struct group *groups_get(const struct groups *groups, uint32_t number)
{
	return (struct group *)groups->set.items + number;
}
