/*
 * The process table: follows processes through fork, exec and exit.
 *
 * The problem. A sample has only a pid and addresses. Pids are reused, mappings change, and many
 * processes are gone before their samples are read.
 *
 * The data. The kernel's records of forks, execs, mappings and exits keep a struct process up to
 * date for each. /proc is read only for a process that is `stale`: one that ran before perfd, or
 * whose records were lost. The latest exited processes are remembered, under a cap.
 *
 * The invariants.
 *  - A pid leads to its newest holder. Start times tell the holders apart.
 *  - An exited process keeps its mappings until every sample up to its exit is in.
 *  - After lost records, no live process's mappings are trusted until they have been read again.
 *
 * Reading /proc at each process's first sample is simpler, but misses every short process.
 */
#pragma once

#include "process/process.h"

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

/* The next events are from another perf.data, with pids and a clock of its own. */
void process_table_restart(struct process_table *table);
