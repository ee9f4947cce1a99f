#include "process/hosts.h"

#include "process/process.h"

static uint64_t machine_now(const struct process_table *table)
{
	return now_ns(CLOCK_MONOTONIC);
}

static void machine_clocks(struct process_table *table)
{
	uint64_t before, boottime, realtime;

	/* Being preempted in between would look like a step of the clock. */
	do {
		before = now_ns(CLOCK_MONOTONIC);
		boottime = now_ns(CLOCK_BOOTTIME);
		realtime = now_ns(CLOCK_REALTIME);
	} while (now_ns(CLOCK_MONOTONIC) - before > NS_PER_MS);

	table->to_boottime_ns = boottime - before;
	table->to_realtime_ns = realtime - before;
}

static uint64_t machine_file_time(const struct process_table *table, uint64_t time_ns)
{
	return time_ns + table->to_realtime_ns;
}

static enum liveness machine_liveness(pid_t pid)
{
	return procfs_has_exited(pid) ? PROCESS_IS_GONE : PROCESS_RUNS;
}

static struct target machine_target(const struct process *process)
{
	pid_t thread =
		process->leader_exited && process->last_tid ? process->last_tid : process->pid;

	return (struct target){
		.pid = process->exited ? 0 : thread,
		.parent = process->parent,
		.mount_namespace = process->mount_namespace,
		/* Until a new program is looked at, `euid` may be that of su or sudo. */
		.uid = process->new_image ? UID_UNKNOWN : process->euid,
	};
}

const struct process_host host_procfs = {
	.can_scan = true,
	.now_ns = machine_now,
	.read_clocks = machine_clocks,
	.file_time_ns = machine_file_time,
	.read_status = procfs_read_status,
	.liveness = machine_liveness,
	.target = machine_target,
};

static uint64_t recorded_now(const struct process_table *table)
{
	return table->latest_ns;
}

/* A perf.data does not say when it was made, so it starts at the second in which it is read. */
static void recorded_clocks(struct process_table *table)
{
	if (!table->to_realtime_ns && table->latest_ns)
		table->to_realtime_ns =
			(now_ns(CLOCK_REALTIME) / NS_PER_S - table->latest_ns / NS_PER_S) *
			NS_PER_S;
}

static uint64_t recorded_file_time(const struct process_table *table, uint64_t time_ns)
{
	return 0;
}

static int recorded_status(pid_t pid, struct procfs_status *ret)
{
	*ret = (struct procfs_status){
		.stamp = { .uid = UID_UNKNOWN, .euid = UID_UNKNOWN, .inner_pid = pid },
		.tgid = pid,
	};
	return 0;
}

/* A perf.data says when a process's leader exited, but not when its last thread did. */
static enum liveness recorded_liveness(pid_t pid)
{
	return PROCESS_CANNOT_TELL;
}

static struct target recorded_target(const struct process *process)
{
	return (struct target){ .uid = geteuid() };
}

const struct process_host host_recorded = {
	.now_ns = recorded_now,
	.read_clocks = recorded_clocks,
	.file_time_ns = recorded_file_time,
	.read_status = recorded_status,
	.liveness = recorded_liveness,
	.target = recorded_target,
};
