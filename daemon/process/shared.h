/* What all processes of a table share: its lists, clocks and hooks. table.c maintains it. */
#pragma once

#include "base/holdings.h"
#include "process/address_space.h"
#include "process/cgroup.h"
#include "process/host.h"
#include "reader/pool.h"

/* How later stages hear of what happens. */
struct process_hooks {
	void (*forked)(void *context, struct process *child, struct process *parent);

	/* An exec: first while all is still as it was, then once `image_ns` is the new one. */
	void (*leaving_image)(void *context, struct process *process);
	void (*executed)(void *context, struct process *process);

	void (*mapped)(void *context, struct process *process, const struct mapping *mapping);

	/* process_scan() has ended, well or not. */
	void (*scanned)(void *context, struct process *process);

	/* Its last sample is in. Returns whether to keep it among the `exited`. */
	bool (*exited)(void *context, struct process *process);

	void (*released)(void *context, struct process *process);
};

struct process_table {
	const struct process_host *host;
	struct cap *caps;
	struct reader_pool *readers;
	const struct process_hooks *hooks;
	void *context;

	struct process *all;	 /* Oldest first. */
	struct process *by_pid;	 /* The newest of each pid. */
	struct process *leaving; /* May have exited, or have samples still to come. */
	struct holdings exited;	 /* Of CAP_EXITED_PROCESSES. */
	struct cgroups cgroups;
	struct code *anonymous_code;
	uint64_t latest_ns;	 /* Of any event. */
	uint64_t to_boottime_ns; /* From CLOCK_MONOTONIC. */
	uint64_t to_realtime_ns;
	uint64_t n_failed_allocations;
};

/* Now, on the samples' clock. */
static inline uint64_t process_table_now(const struct process_table *table)
{
	return table->host->now_ns(table);
}

/* A time on the samples' clock as milliseconds since 1970. */
static inline int64_t process_table_time_ms(const struct process_table *table, uint64_t time_ns)
{
	return (time_ns + table->to_realtime_ns) / NS_PER_MS;
}
