#include "process/process.h"

#include <fnmatch.h>
#include <stddef.h>

#include "process/moved_text.h"
#include "process/procfs.h"

#define RESCAN_INTERVAL_NS (10 * NS_PER_S)
#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

void process_unref(struct process *process)
{
	struct process_table *table;

	if (!process || --process->n_refs > 0)
		return;

	table = process->table;
	table->hooks->released(table->context, process);
	address_space_unref(process->space);
	cgroups_put(&table->cgroups, process->cgroup);
	free(process->ancestors);
	free(process->exe);
	free(process);
}

void process_set_comm(struct process *process, const char *comm)
{
	*(char *)mempcpy(process->comm, comm, strnlen(comm, sizeof(process->comm) - 1)) = '\0';
}

void process_move_to_queue(struct process *process, struct process **queue)
{
	if (process->queue)
		DL_DELETE2(*process->queue, process, queue_prev, queue_next);
	process->queue = queue;
	if (queue)
		DL_APPEND2(*queue, process, queue_prev, queue_next);
}

void process_set_exited(struct process *process, uint64_t time_ns)
{
	process->exited = true;
	process->exit_ns = time_ns;
	process->end_time_ms = process_table_time_ms(process->table, time_ns);
}

void process_mark_exited(struct process *process, uint64_t time_ns)
{
	if (process->exited || !process->listed)
		return;
	process_set_exited(process, time_ns);
	process_move_to_queue(process, &process->table->leaving);
}

void process_set_start(struct process *process, uint64_t boottime_ns)
{
	const struct process_table *table = process->table;

	process->start_ns = boottime_ns;
	if (process->start_time_ms == 0)
		process->start_time_ms =
			(boottime_ns - table->to_boottime_ns + table->to_realtime_ns) / NS_PER_MS;
	if (process->image_ns == 0 && boottime_ns > table->to_boottime_ns)
		process->image_ns = boottime_ns - table->to_boottime_ns;
	if (process->image_file_ns == 0)
		process->image_file_ns =
			table->host->file_time_ns(table, boottime_ns - table->to_boottime_ns);
}

uint64_t process_image_file_ns(const struct process *process)
{
	uint64_t time_ns = process->table->host->file_time_ns(process->table, process->image_ns);

	return MIN(time_ns, process->image_file_ns ?: UINT64_MAX);
}

static void observe_owner(struct process *process, const struct task_stamp *stamp)
{
	bool is_users = (stamp->flags & STAMP_DUMPABLE) && stamp->uid == stamp->euid &&
			stamp->uid == stamp->suid;
	uid_t owner = is_users ? stamp->uid : 0;

	/* A new image shares nothing with the old, so `su -c` gives a user their own. */
	if (process->owner == UID_UNKNOWN || process->new_image)
		process->owner = owner;
	else if (process->owner != owner)
		process->owner = 0;
	process->new_image = false;
}

void process_observe(struct process *process, const struct task_stamp *stamp)
{
	struct cgroups *cgroups = &process->table->cgroups;

	process->uid = stamp->uid;
	process->euid = stamp->euid;
	process->inner_pid = stamp->inner_pid ?: (uint32_t)process->inner_pid;
	process->mount_namespace = stamp->mount_namespace ?: process->mount_namespace;
	if (stamp->flags & STAMP_HAS_MEMORY)
		observe_owner(process, stamp);
	if (stamp->cgroup_id && (!process->cgroup || process->cgroup->id != stamp->cgroup_id))
		cgroups_put(cgroups,
			    EXCHANGE(process->cgroup, cgroups_get(cgroups, stamp->cgroup_id)));
}

void process_observe_now(struct process *process)
{
	struct procfs_status status;

	if (!process->exited &&
	    process->table->host->read_status(process_target(process).pid, &status) == 0 &&
	    status.tgid == process->pid)
		process_observe(process, &status.stamp);
}

struct target process_target(const struct process *process)
{
	return process->table->host->target(process);
}

struct job process_job(const struct process *process)
{
	return (struct job){
		.pid = process->pid,
		.uid = process->euid == UID_UNKNOWN ? 0 : process->euid,
	};
}

void process_begin_image(struct process *process, uint64_t time_ns)
{
	process->table->hooks->leaving_image(process->table->context, process);
	if (EXCHANGE(process->image_ns, time_ns) != time_ns)
		process->image_file_ns =
			process->table->host->file_time_ns(process->table, time_ns);
	process->new_image = process->awaits_program = true;
	process->exec_id = 0;
	process->runs_loader = false;
	process->stale = false;
	process->leader_exited = false;
	process->n_ancestors = 0;
	free(TAKE(process->ancestors));
	free(TAKE(process->exe));
	process->table->hooks->executed(process->table->context, process);
	address_space_unref(TAKE(process->space));
}

void process_invalidate(struct process *process)
{
	address_space_unref(TAKE(process->space));
	process->stale = true;
	process->next_scan_ns = 0;
}

static bool is_program(const struct process *process, const struct code *code)
{
	if (process->stale || (code->kind != CODE_FILE && code->kind != CODE_MEMFD))
		return false;

	/* After an exec, the kernel maps the program before its interpreter. */
	if (process->awaits_program || process->knows_program)
		return process->awaits_program;

	/* A perf.data has no exec for what ran already, and old ones mark no exec at all. */
	return strncmp(basename(code->path), process->comm, sizeof(process->comm) - 1) == 0;
}

/* The dynamic linker can be run as a program, and then loads the real one. */
static bool is_loader(const char *path)
{
	return fnmatch("ld[-.6]*so*", basename(path), 0) == 0;
}

static void take_program(struct process *process, const struct code *code)
{
	free(EXCHANGE(process->exe, strdup(code->path)));
	process->knows_program = process->awaits_program;
	process->awaits_program &= is_loader(code->path);
	process->runs_loader |= process->awaits_program;
}

static void add_mapping(struct process *process, struct mapping mapping)
{
	struct process_table *table = process->table;
	struct cap *cap = &table->caps[CAP_MAPPINGS];
	int r;

	/* Until perfd looks at it, a process has its parent's uid, which may be root's. */
	if (cap->used > cap->limit / 2 && (process->owner == UID_UNKNOWN || process->new_image))
		process_observe_now(process);
	r = address_space_add(&process->space, cap, process->uid, mapping);

	if (r == 0 && mapping.code)
		table->hooks->mapped(table->context, process, &mapping);
	if (r == 0)
		return;

	/* The old mappings would misname this range, and many may be unmapped, so start again. */
	table->n_failed_allocations += r == -ENOMEM;
	address_space_unref(TAKE(process->space));
	process->stale = table->host->can_scan;
}

/* The first mapping of a file that @event's overlaps, or NULL. */
static const struct mapping *find_covered_file(const struct process *process,
					       const struct mapping_event *event)
{
	const struct mapping *mapping = address_space_next(process->space, event->start);

	if (mapping && mapping->code->kind == CODE_ANONYMOUS)
		mapping = address_space_next(process->space, mapping->end);
	return mapping && mapping->start < event->end && mapping->code->kind == CODE_FILE ? mapping
											  : NULL;
}

/*
 * Memory that is mapped over a file's text may hold a copy of it (moved_text.h). Over the program
 * it must, as that is never unloaded. A library may have been, so a scan of /proc decides. Returns
 * true if @event should not be added as a mapping.
 */
static bool take_moved_text(struct process *process, const struct mapping_event *event)
{
	const struct mapping *covered = find_covered_file(process, event);
	const struct code *file = covered ? covered->code : NULL;

	if (!file || !moved_text_is_possible(event->path) || event->inode == file->inode)
		return false;
	if (process->knows_program && streq(file->path, process->exe ?: ""))
		return event->start >= (file->start & -HUGE_PAGE_BYTES) &&
		       event->end <= roundup(file->end, HUGE_PAGE_BYTES);
	if (!process->table->host->can_scan || code_kind_of(event->path) != CODE_ANONYMOUS)
		return false;

	add_mapping(process, (struct mapping){ event->start, event->end });
	process->stale = true;
	process->next_scan_ns = 0;
	return true;
}

void process_add_mapping(struct process *process, const struct mapping_event *event)
{
	struct process_table *table = process->table;
	CLEANUP(code_unrefp) struct code *code = NULL;
	struct mapping mapping = { event->start, event->end, table->anonymous_code };

	if (take_moved_text(process, event))
		return;

	/* All anonymous memory is alike, so counts in it need not be kept apart. */
	if (code_kind_of(event->path) != CODE_ANONYMOUS)
		mapping.code = code = code_new(event);
	if (code && is_program(process, code))
		take_program(process, code);
	table->n_failed_allocations += !mapping.code;
	add_mapping(process, mapping);
}

static struct process *scanned_process(struct job *job)
{
	return CONTAINER_OF(job, struct process, scan);
}

static size_t prepare_scan(struct job *job, void *request, int *ret_fd)
{
	struct process *process = scanned_process(job);
	struct procfs_scan *scan = request;

	if (process->exited)
		return 0;
	scan->pid = process->pid;
	scan->tid = process_target(process).pid;
	process->next_scan_ns = now_ns(CLOCK_MONOTONIC) + RESCAN_INTERVAL_NS;
	return offsetof(struct procfs_scan, status);
}

/* Events that came while /proc was being read are newer, so it only fills the gaps. */
static int take_mapping_line(char *line, void *context)
{
	struct process *process = context;
	struct mapping_event event;

	if (!procfs_parse_mapping(line, &event) || address_is_kernel(event.start) ||
	    address_space_overlaps(process->space, event.start, event.end))
		return 0;
	event.pid = process->pid;
	event.time_ns = process->next_scan_ns - RESCAN_INTERVAL_NS;
	process_add_mapping(process, &event);

	/* Under ld.so as a command, the program is the first file without ".so" in its name. */
	if (process->runs_loader && event.inode && is_loader(process->exe ?: "") &&
	    !strstr(basename(event.path), ".so") && address_space_find(process->space, event.start))
		free(EXCHANGE(process->exe,
			      strdup(address_space_find(process->space, event.start)->code->path)));
	return process->stale;
}

static void apply_scan(struct process *process, const struct procfs_scan *scan, int maps)
{
	CLEANUP(code_unrefp)
	struct code *exe = code_new(&(struct mapping_event){ .path = scan->exe });

	if (!process->start_ns)
		process_set_start(process, scan->start_time_ns);
	process->parent = scan->status.parent;

	if (exe && exe->path[0]) {
		/* The record of an exec was lost. */
		if (process->exe && !streq(process->exe, exe->path) &&
		    !(process->runs_loader && is_loader(exe->path)))
			process_begin_image(process, process->image_ns);
		process->runs_loader = is_loader(exe->path);
		if (!process->exe)
			process->exe = strdup(exe->path);
		process->awaits_program = false;
		process->knows_program = true;
	}
	if (!process->comm[0] || process->new_image)
		process_set_comm(process, scan->status.stamp.comm);
	process_observe(process, &scan->status.stamp);

	process->stale = false;
	if (procfs_for_each_line(maps, take_mapping_line, process) < 0)
		process->stale = true;
}

static void finish_scan(struct job *job, int result, const void *reply, int fd)
{
	CLEANUP(process_unrefp) struct process *process = scanned_process(job);
	struct process_table *table = process->table;
	const struct procfs_scan *scan = reply;

	if (result == 0 && process_started_before(process, scan->start_time_ns))
		result = -ESRCH;

	if (result == -ESRCH)
		process_mark_exited(process, now_ns(CLOCK_MONOTONIC));
	else if (result == 0 && process->next_scan_ns > process->image_ns + RESCAN_INTERVAL_NS)
		apply_scan(process, scan, fd);
	else if (result == 0 && process->next_scan_ns == 0)
		process_scan(process, 0); /* Records were lost meanwhile. */
	table->hooks->scanned(table->context, process);
}

static const struct job_type scan_job = {
	.task = READER_SCAN_PROCESS,
	.timeout_s = 5,
	.prepare = prepare_scan,
	.finish = finish_scan,
};

void process_scan(struct process *process, uint64_t time_ns)
{
	struct process_table *table = process->table;

	reader_pool_requeue(table->readers, &process->scan, JOB_NORMAL);
	if (!table->host->can_scan || process->exited || process->scan.active ||
	    time_ns < process->next_scan_ns)
		return;
	process->scan = process_job(process);
	process->scan.type = &scan_job;
	reader_pool_submit(table->readers, &process_ref(process)->scan);
}
