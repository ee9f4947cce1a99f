#include "process/table.h"

#include <dirent.h>

#include "process/procfs.h"

static void note_time(struct process_table *table, uint64_t time_ns)
{
	table->latest_ns = MAX(table->latest_ns, time_ns);
	if (!table->to_realtime_ns)
		table->host->read_clocks(table);
}

int process_table_init(struct process_table *table)
{
	cgroups_init(&table->cgroups);
	table->host->read_clocks(table);
	table->anonymous_code = code_new(&(struct mapping_event){ .path = "[jit]" });
	return table->anonymous_code ? 0 : -ENOMEM;
}

static void forget(struct process_table *table, struct process *process)
{
	if (process_has_retired(process))
		holdings_release(&table->exited, &table->caps[CAP_EXITED_PROCESSES],
				 &process->retirement);
	else
		table->caps[CAP_PROCESSES].used--;
	if (process_table_find(table, process->pid) == process)
		HASH_DEL(table->by_pid, process);
	process_move_to_queue(process, NULL);
	DL_DELETE(table->all, process);
	process->listed = false;
	process_unref(process);
}

void process_table_deinit(struct process_table *table)
{
	while (table->all)
		forget(table, table->all);
	code_unref(table->anonymous_code);
	cgroups_deinit(&table->cgroups);
}

struct process *process_table_find(const struct process_table *table, pid_t pid)
{
	struct process *process;

	HASH_FIND_INT(table->by_pid, &pid, process);
	return process;
}

/* Any earlier holder of @pid must have exited. */
static struct process *add(struct process_table *table, pid_t pid, uint64_t time_ns)
{
	struct process *earlier = process_table_find(table, pid), *process;

	if (earlier) {
		process_mark_exited(earlier, time_ns);
		HASH_DEL(table->by_pid, earlier);
	}
	if (!cap_take(&table->caps[CAP_PROCESSES], 1))
		return NULL;

	process = malloc(sizeof(*process));
	if (process) {
		*process = (struct process){
			.pid = pid,
			.uid = UID_UNKNOWN,
			.euid = UID_UNKNOWN,
			.owner = UID_UNKNOWN,
			.stale = table->host->can_scan,
			.listed = true,
			.n_refs = 1,
			.table = table,
		};
		HASH_ADD_INT(table->by_pid, pid, process);
	}
	if (!process || !HASH_ADDED(process)) {
		table->caps[CAP_PROCESSES].used--;
		table->n_failed_allocations++;
		free(process);
		return NULL;
	}
	DL_APPEND(table->all, process);
	return process;
}

/* For a process whose fork was not seen. Its exit may have been missed as well. */
static struct process *add_stranger(struct process_table *table, pid_t pid, uint64_t time_ns)
{
	struct process *process = add(table, pid, time_ns);

	if (process)
		process_move_to_queue(process, &table->leaving);
	return process;
}

static struct process *find_running(struct process_table *table, pid_t pid, uint64_t time_ns)
{
	struct process *process = process_table_find(table, pid);

	if (process && (!process->exited || time_ns <= process->exit_ns))
		return process;
	return add_stranger(table, pid, time_ns);
}

int process_table_discover(struct process_table *table)
{
	CLEANUP(closedirp) DIR *proc = opendir("/proc");
	const struct dirent *entry;

	if (!proc)
		return -errno;
	while ((entry = readdir(proc))) {
		struct process *process;
		uint64_t pid;

		if (parse_number(entry->d_name, 1, INT32_MAX, &pid) < 0)
			continue;
		process = find_running(table, pid, 0);
		if (!process || !process->stale || process->scan.active)
			continue;
		process_scan(process, 0);
		reader_pool_requeue(table->readers, &process->scan, JOB_BACKGROUND);
	}
	return 0;
}

/*
 * An exec renames the task a moment before its event is written. So a sample's name is believed
 * only where events are missing, or the old program would be listed under the new one's name.
 */
static void take_program(struct process *process, const struct task_stamp *stamp, uint64_t time_ns)
{
	if (process->stale && process->exec_id && process->exec_id != stamp->exec_id) {
		process_begin_image(process, time_ns);
		process_invalidate(process);
	}
	process->exec_id = stamp->exec_id;
	if (process->stale || !process->comm[0])
		process_set_comm(process, stamp->comm);
}

struct process *process_table_take_sample(struct process_table *table, const struct sample *sample)
{
	struct process *process = process_table_find(table, sample->pid);
	const struct task_stamp *stamp = sample->stamp;

	note_time(table, MAX(sample->time_ns, 1));
	if (!process || (stamp && process_started_before(process, stamp->start_time_ns)))
		process = add_stranger(table, sample->pid, sample->time_ns);
	if (!process || !stamp)
		return process;

	/* The last moments of the pid's previous holder, on another CPU. */
	if (process->start_exact && stamp->start_time_ns < process->start_ns)
		return NULL;

	if (!EXCHANGE(process->start_exact, true))
		process_set_start(process, stamp->start_time_ns);
	if (stamp->flags & STAMP_HAS_MEMORY)
		process->last_tid = sample->tid;
	take_program(process, stamp, sample->time_ns);
	process_observe(process, stamp);
	return process;
}

static void inherit_ancestors(struct process *child, const struct process *parent)
{
	size_t n_older = MIN(parent->n_ancestors, ANCESTORS_MAX - 1);

	child->ancestors = calloc(n_older + 1, sizeof(*child->ancestors));
	if (!child->ancestors)
		return;
	child->n_ancestors = n_older + 1;
	child->ancestors[0] =
		(struct ancestor){ parent->pid, parent->inner_pid, process_image_file_ns(parent) };
	for (size_t i = 0; i < n_older; i++)
		child->ancestors[i + 1] = parent->ancestors[i];
}

static void take_fork(struct process_table *table, const struct task_event *event)
{
	struct process *child = add(table, event->pid, event->time_ns);
	struct process *parent = process_table_find(table, event->parent);

	if (!child)
		return;
	child->parent = event->parent;
	child->image_ns = event->time_ns;
	if (table->to_realtime_ns)
		process_set_start(child, event->time_ns + table->to_boottime_ns);
	if (!parent || parent == child)
		return;

	process_set_comm(child, parent->comm);
	child->uid = parent->uid;
	child->euid = parent->euid;
	child->exe = parent->exe ? strdup(parent->exe) : NULL;
	child->space = address_space_ref(parent->space);
	child->stale = parent->stale;
	child->knows_program = parent->knows_program;
	child->runs_loader = parent->runs_loader;
	inherit_ancestors(child, parent);
	table->hooks->forked(table->context, child, parent);
}

static void take_leader_exit(struct process_table *table, const struct task_event *event)
{
	struct process *process = process_table_find(table, event->pid);

	if (!process || process->exited)
		return;
	process->leader_exited = true;
	process->exit_ns = event->time_ns;
	process_move_to_queue(process, &table->leaving);
}

void process_table_take_task(struct process_table *table, const struct task_event *event)
{
	struct process *process;

	note_time(table, event->time_ns);
	if (event->kind == TASK_FORK) {
		take_fork(table, event);
	} else if (event->kind == TASK_LEADER_EXIT) {
		take_leader_exit(table, event);
	} else if ((process = find_running(table, event->pid, event->time_ns))) {
		if (event->kind == TASK_EXEC)
			process_begin_image(process, event->time_ns);
		process_set_comm(process, event->comm);
	}
}

void process_table_take_mapping(struct process_table *table, const struct mapping_event *event)
{
	struct process *process = find_running(table, event->pid, event->time_ns);

	if (process)
		process_add_mapping(process, event);
}

void process_table_take_loss(struct process_table *table)
{
	struct process *process;

	DL_FOREACH (table->all, process) {
		if (process->exited)
			continue;
		process_invalidate(process);
		process_move_to_queue(process, &table->leaving);
	}
}

/* Forgets the oldest exited processes of whoever has most, and then remembers @process. */
static int remember(struct process_table *table, struct process *process)
{
	struct cap *cap = &table->caps[CAP_EXITED_PROCESSES];

	while (cap->used >= cap->limit) {
		struct holding *victim = holdings_choose_victim(&table->exited, process->uid, 0,
								&process->retirement);

		cap->reached++;
		if (!victim)
			return -ENOSPC;
		forget(table, CONTAINER_OF(victim, struct process, retirement));
	}
	return holdings_take(&table->exited, cap, &process->retirement, process->uid, 1);
}

static void retire(struct process_table *table, struct process *process)
{
	if (!table->hooks->exited(table->context, process) || remember(table, process) < 0) {
		forget(table, process);
		return;
	}
	address_space_unref(TAKE(process->space));
	table->caps[CAP_PROCESSES].used--;
	process_move_to_queue(process, NULL);
}

static void check_liveness(struct process_table *table, struct process *process)
{
	enum liveness liveness = table->host->liveness(process->pid);

	/* Its last events may still be in the rings, so it retires a batch later. */
	if (liveness == PROCESS_IS_GONE)
		process_set_exited(process, process_table_now(table));
	else if (liveness == PROCESS_CANNOT_TELL || !process->leader_exited)
		process_move_to_queue(process, NULL);
}

void process_table_end_batch(struct process_table *table, uint64_t time_ns)
{
	struct process *process, *next;

	note_time(table, time_ns);
	table->host->read_clocks(table);
	DL_FOREACH_SAFE2 (table->leaving, process, next, queue_next) {
		if (!process->exited)
			check_liveness(table, process);
		else if (process->exit_ns <= time_ns)
			retire(table, process);
	}
}

void process_table_finish(struct process_table *table)
{
	struct process *process;

	DL_FOREACH (table->all, process)
		if (process->leader_exited)
			process_mark_exited(process, process->exit_ns);
	process_table_end_batch(table, table->latest_ns);
}

void process_table_restart(struct process_table *table)
{
	HASH_CLEAR(hh, table->by_pid);
	table->latest_ns = table->to_realtime_ns = 0;
}
