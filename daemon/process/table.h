/* Follows processes through fork, exec and exit, and remembers the latest that have exited. */
#pragma once

#include "process/host.h"
#include "process/process.h"

/* How later stages hear of what happens. */
struct process_hooks {
	void (*forked)(void *context, struct process *child, struct process *parent);

	/* An exec: first while all is still as it was, then once `image_ns` is the new one. */
	void (*leaving_image)(void *context, struct process *process);
	void (*executed)(void *context, struct process *process);

	void (*mapped)(void *context, struct process *process, const struct mapping *mapping);

	/* process_scan() has ended, well or not. */
	void (*scanned)(void *context, struct process *process);

	/* Its last sample is in. Returns whether it is worth remembering. */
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
	struct process *exited;	 /* Longest ago first. */
	struct cgroups cgroups;
	struct code *anonymous_code;
	uint64_t latest_ns;	 /* Of any event. */
	uint64_t to_boottime_ns; /* From CLOCK_MONOTONIC. */
	uint64_t to_realtime_ns;
	uint64_t n_failed_allocations;
};

/* The caller has filled in the first group of fields. */
int process_table_init(struct process_table *table);
void process_table_deinit(struct process_table *table);

/* Adds the processes that are running already. Call it once events are being recorded. */
int process_table_discover(struct process_table *table);

/* The newest process with @pid, alive or not; or NULL. */
struct process *process_table_find(const struct process_table *table, pid_t pid);

/* The process that @sample belongs to, or NULL if there is no room for it. */
struct process *process_table_take_sample(struct process_table *table, const struct sample *sample);

void process_table_take_task(struct process_table *table, const struct task_event *event);
void process_table_take_mapping(struct process_table *table, const struct mapping_event *event);

/* Events were lost, so nothing that is known of live processes can be trusted. */
void process_table_take_loss(struct process_table *table);

/* Every event up to @time_ns is in. */
void process_table_end_batch(struct process_table *table, uint64_t time_ns);

/* No more events will come, so a process whose leader has exited is taken to have ended. */
void process_table_finish(struct process_table *table);

/* What follows is from another recording, with pids and a clock of its own. */
void process_table_restart(struct process_table *table);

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

void process_table_mark_exited(struct process_table *table, struct process *process,
			       uint64_t time_ns);
