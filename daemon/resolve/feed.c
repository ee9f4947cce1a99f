#include "resolve/feed.h"

#include <utlist.h>

#include "resolve/resolver.h"

void feed_renew(struct feed *feed)
{
	feed->version = ++feed->resolver->last_version;
}

struct feed *feed_of(struct resolver *resolver, struct process *process)
{
	if (!process->feed && (process->feed = malloc(sizeof(*process->feed)))) {
		*process->feed = (struct feed){ resolver, process, now_ns(CLOCK_MONOTONIC) };
		feed_renew(process->feed);
	}
	return process->feed;
}

void feed_watch(struct feed *feed)
{
	if (feed->prev)
		return;
	process_ref(feed->process);
	DL_APPEND(feed->resolver->watched, feed);
}

void feed_unwatch(struct feed *feed)
{
	DL_DELETE(feed->resolver->watched, feed);
	feed->prev = NULL;
	process_unref(feed->process);
}

/* After an exec, the process is root's alone until a sample or /proc has shown its new owner. */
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
	/* All runs keep the first one's start time, which identifies the process. */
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

void feed_list_run(const struct feed *feed, struct ledger *ledger, struct run *run)
{
	if (run->run_ms >= feed->runs[0]->run_ms)
		ledger_list(ledger, run);
}
