#include "store/ledger.h"

#define COMM_IDLE_MS MS_PER_HOUR

/* Past these, a query that needs the totals of older runs merges history instead. */
#define FOLDED_RUNS_MAX 1024
#define FOLDED_KEY_BYTES_MAX 2048

struct run *run_new(pid_t pid, int64_t start_ms, int64_t run_ms)
{
	struct run *run = malloc(sizeof(*run));

	if (run)
		*run = (struct run){ .pid = pid,
				     .uid = UID_UNKNOWN,
				     .start_ms = start_ms,
				     .run_ms = run_ms,
				     .n_refs = 1 };
	return run;
}

void run_unref(struct run *run)
{
	if (!run || --run->n_refs > 0)
		return;
	free(run->strings);
	free(run);
}

int run_describe(struct run *run, const char *comm, const char *exe, const char *cgroup,
		 const char *unit)
{
	const char **fields[] = { &run->comm, &run->exe, &run->cgroup, &run->unit };
	const char *texts[] = { comm ?: "", exe ?: "", cgroup ?: "", unit ?: "" };
	bool has_changed = false;
	char *strings, *next;
	size_t size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		has_changed |= !streq(*fields[i] ?: "", texts[i]);
	if (!has_changed)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		size += strlen(texts[i]) + 1;
	next = strings = malloc(size);
	if (!strings)
		return -ENOMEM;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		*fields[i] = *texts[i] ? next : NULL;
		next = stpcpy(next, texts[i]) + 1;
	}
	free(EXCHANGE(run->strings, strings));
	return 0;
}

static void folded_run_free(struct folded_run *folded)
{
	free(folded->run.strings);
	free(folded);
}

void ledger_deinit(struct ledger *ledger)
{
	while (ledger->n_runs > 0)
		ledger_unlist(ledger, ledger->runs[0]);
	free(TAKE(ledger->runs));
	HASH_DESTROY(ledger->comms, free);
	HASH_DESTROY(ledger->folded, folded_run_free);
}

/* Finds or adds the run that @run folds into. Returns NULL if there is no room for it. */
static struct run *find_folded(struct ledger *ledger, const struct run *run)
{
	char key[FOLDED_KEY_BYTES_MAX];
	size_t size = snprintf(key, sizeof(key), "%u %u %s%c%s%c%s", run->uid, run->owner,
			       run->comm ?: "", 0, run->cgroup ?: "", 0, run->unit ?: "");
	struct folded_run *folded;

	if (size >= sizeof(key))
		return NULL;
	HASH_FIND(hh, ledger->folded, key, size, folded);
	if (folded)
		return &folded->run;

	if (HASH_COUNT(ledger->folded) >= FOLDED_RUNS_MAX)
		return NULL;
	folded = calloc(1, sizeof(*folded) + size);
	if (!folded)
		return NULL;
	folded->run = (struct run){ .pid = PID_FOLDED, .uid = run->uid, .owner = run->owner };
	memcpy(folded->key, key, size);
	if (run_describe(&folded->run, run->comm, NULL, run->cgroup, run->unit) == 0)
		HASH_ADD(hh, ledger->folded, key, size, folded);
	if (HASH_ADDED(folded))
		return &folded->run;
	folded_run_free(folded);
	return NULL;
}

/* Adds @counts, which the unlisted @run's total includes already, to its folded run. */
static void fold(struct ledger *ledger, struct run *run, const struct counts *counts)
{
	if (counts_all_samples(counts) == 0)
		return;
	/* ledger_list() subtracts the whole total, so add any counts that found no room before. */
	if (!run->folded) {
		run->folded = find_folded(ledger, run);
		counts = &run->total;
	}
	if (run->folded)
		counts_add(&run->folded->total, counts);
	else
		ledger->is_partial = true;
}

void ledger_list(struct ledger *ledger, struct run *run)
{
	if (run->place || RESERVE(ledger->runs, ledger->capacity, ledger->n_runs + 1) < 0)
		return;
	ledger->runs[ledger->n_runs++] = run_ref(run);
	run->place = ledger->n_runs;
	if (run->folded)
		counts_subtract(&TAKE(run->folded)->total, &run->total);
}

void ledger_unlist(struct ledger *ledger, struct run *run)
{
	struct run *last;

	if (!run->place)
		return;
	last = ledger->runs[--ledger->n_runs];
	ledger->runs[run->place - 1] = last;
	last->place = run->place;
	run->place = 0;
	fold(ledger, run, &run->total);
	run_unref(run);
}

static struct comm_total *find_comm(struct ledger *ledger, const char *comm)
{
	struct comm_total *entry;

	HASH_FIND_STR(ledger->comms, comm, entry);
	if (entry || strlen(comm) >= sizeof(entry->comm) || !cap_take(ledger->comm_cap, 1))
		return entry;

	entry = calloc(1, sizeof(*entry));
	if (entry) {
		memcpy(entry->comm, comm, strlen(comm));
		HASH_ADD_STR(ledger->comms, comm, entry);
	}
	if (!entry || !HASH_ADDED(entry)) {
		free(TAKE(entry));
		ledger->comm_cap->used--;
	}
	return entry;
}

void ledger_add(struct ledger *ledger, struct run *run, const struct counts *counts,
		int64_t time_ms)
{
	struct comm_total *entry = run->comm ? find_comm(ledger, run->comm) : NULL;

	counts_add(&ledger->total, counts);
	counts_add(&run->total, counts);
	counts_add(entry ? &entry->total : &ledger->other_comms, counts);
	if (entry)
		entry->last_ms = time_ms;
	if (!run->place)
		fold(ledger, run, counts);
}

void ledger_age(struct ledger *ledger, int64_t now_ms)
{
	struct comm_total *entry, *next;

	HASH_ITER (hh, ledger->comms, entry, next) {
		if (entry->last_ms + COMM_IDLE_MS >= now_ms)
			continue;
		HASH_DEL(ledger->comms, entry);
		free(entry);
		ledger->comm_cap->used--;
	}
}

struct run *ledger_find(const struct ledger *ledger, pid_t pid, int64_t start_ms, int64_t run_ms)
{
	struct run *newest = NULL;

	for (size_t i = 0; i < ledger->n_runs; i++) {
		struct run *run = ledger->runs[i];

		if (run->pid == pid && (!start_ms || run->start_ms == start_ms) &&
		    (!run_ms || run->run_ms == run_ms) && (!newest || run->run_ms > newest->run_ms))
			newest = run;
	}
	return newest;
}
