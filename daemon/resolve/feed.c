#include "resolve/feed.h"

/* After an exec, it is not known whose the new program is until it has been looked at. */
static uid_t owner_of(const struct process *process)
{
	if (process->new_image || process->owner != process->uid || process->owner == UID_UNKNOWN)
		return 0;
	return process->owner;
}

void run_borrow_from_process(struct run *run, const struct process *process)
{
	run->uid = process->uid;
	run->owner = owner_of(process);
	run->comm = *process->comm ? process->comm : NULL;
	run->exe = process->exe;
	run->cgroup = process->cgroup ? process->cgroup->path : NULL;
	run->unit = process->cgroup ? process->cgroup->unit : NULL;
}

bool feed_describe_run(struct feed *feed)
{
	const struct process *process = feed->process;
	struct described now = { "", process->exe, process->cgroup, process->uid,
				 owner_of(process) };
	struct run current;

	memcpy(now.comm, process->comm, sizeof(now.comm));
	if (!feed->run || memcmp(&now, &feed->described, sizeof(now)) == 0)
		return false;

	feed->described = now;
	run_borrow_from_process(&current, process);
	feed->run->uid = current.uid;
	feed->run->owner = current.owner;
	run_describe(feed->run, current.comm, current.exe, current.cgroup, current.unit);
	return true;
}

static struct run *begin_run(struct feed *feed, struct ledger *ledger, uint64_t time_ns)
{
	const struct process *process = feed->process;
	struct run **runs = reallocarray(feed->runs, feed->n_runs + 1, sizeof(*runs));
	int64_t run_ms = process_table_time_ms(process->table, process->image_ns ?: time_ns);
	struct run *run;

	if (!runs)
		return NULL;
	feed->runs = runs;
	if (feed->n_runs > 0)
		run_ms = MAX(run_ms, runs[feed->n_runs - 1]->run_ms + 1);
	/* The start time gets more exact with the first sample, but has to identify the process. */
	run = run_new(process->pid, feed->n_runs > 0 ? runs[0]->start_ms : process->start_time_ms,
		      run_ms);
	if (!run)
		return NULL;

	if (feed->n_runs == LISTED_RUNS_MAX) {
		ledger_unlist(ledger, runs[0]);
		run_unref(runs[0]);
		memmove(runs, runs + 1, --feed->n_runs * sizeof(*runs));
	}
	feed->described = (struct described){ .uid = UID_UNKNOWN, .owner = UID_UNKNOWN };
	feed->named_until_ms = run_ms;
	return runs[feed->n_runs++] = run;
}

struct run *feed_current_run(struct feed *feed, struct ledger *ledger, uint64_t time_ns)
{
	feed->run = feed->run ?: begin_run(feed, ledger, time_ns);
	return feed->run;
}

static const void *keep(uint64_t **next, const void *data, size_t size)
{
	void *kept = *next;

	*next += size / sizeof(uint64_t);
	return size > 0 ? memcpy(kept, data, size) : NULL;
}

struct waiting *waiting_new(const struct sample *sample, struct store *store, struct feed *feed)
{
	size_t branch_bytes = sample->n_branches * sizeof(struct branch);
	size_t kernel_bytes = sample->kernel_chain.n * sizeof(uint64_t);
	size_t user_bytes = sample->user_chain.n * sizeof(uint64_t);
	size_t size = sizeof(struct waiting) + branch_bytes + kernel_bytes + user_bytes;
	struct waiting *waiting = malloc(size);
	struct sample *copy;
	uint64_t *next;

	if (!waiting)
		return NULL;
	*waiting = (struct waiting){
		.sample = *sample,
		.store = store_ref(store),
		.run = run_ref(feed->run),
		.space = address_space_ref(feed->process->space),
		.queued_ns = now_ns(CLOCK_MONOTONIC),
		.size = size,
	};
	copy = &waiting->sample;
	if (sample->stamp)
		copy->stamp = memcpy(&waiting->stamp, sample->stamp, sizeof(waiting->stamp));
	if (sample->thread)
		copy->thread =
			strncpy(waiting->thread, sample->thread, sizeof(waiting->thread) - 1);

	next = waiting->data;
	copy->branches = keep(&next, sample->branches, branch_bytes);
	copy->kernel_chain.addresses = keep(&next, sample->kernel_chain.addresses, kernel_bytes);
	copy->user_chain.addresses = keep(&next, sample->user_chain.addresses, user_bytes);
	return waiting;
}

void waiting_free(struct waiting *waiting)
{
	store_unref(waiting->store);
	run_unref(waiting->run);
	address_space_unref(waiting->space);
	free(waiting);
}
