/*
 * Counts samples: in total, for each process, and within a process by address.
 *
 * A process's totals are always exact. Its edges are capped, and may add up to less. Edges that
 * await a read of the process's mappings or perf maps are kept apart until they are settled.
 */
#pragma once

#include "stats/edge_table.h"
#include "stats/history.h"
#include "symbols/elf/modules.h"
#include "symbols/jit/process_maps.h"

struct tally {
	struct counts total;
	struct history history;
};

struct process_stats {
	struct process *process;
	struct tally tally;
	struct edge_table edges;
	struct edge_table waiting;
	uint64_t waiting_since_ns;
	uint64_t n_waiting_samples;

	/* Since the last batch: */
	bool sampled;
	bool ran_jit_code;
	bool ran_unmapped_code;

	struct process_stats *next_sampled;
	struct process_stats *prev, *next; /* Among those with edges. */
};

/* The totals of one program name, which are the labels of /metrics. */
struct comm_stats {
	char comm[16];
	uint64_t last_second;
	struct counts total;
	UT_hash_handle hh;
};

struct stats {
	struct process_table *processes;
	struct modules *modules;
	struct measured measured;
	struct tally tally;
	struct comm_stats *comms;
	struct counts other_comms; /* What found no room among them. */
	struct process_stats *sampled;
	struct process_stats *detailed;
	uint64_t n_late_samples;
};

void stats_deinit(struct stats *stats);

/* @process is NULL if there was no room for it. Then the sample counts in the totals alone. */
void stats_take_sample(struct stats *stats, struct process *process, const struct sample *sample);

/* Returns a process that was sampled since it was last returned, with a reference; or NULL. */
struct process *stats_next_sampled(struct stats *stats);

/* Names the waiting edges by the mappings and, unless it is @late for them, the perf maps. */
void stats_settle(struct stats *stats, struct process *process, bool late);

/* Asks the perf maps again about the edges that have no name. */
void stats_rename(struct stats *stats, struct process *process);

/* Forgets everything about @process but its totals. */
void stats_drop_edges(struct stats *stats, struct process *process);

void stats_release(struct stats *stats, struct process *process);

/* An empty one if @process has not been sampled. */
static inline const struct tally *process_tally(const struct process *process)
{
	static const struct tally nothing;

	return process->stats ? &process->stats->tally : &nothing;
}

/* The part of @tally from @second on. */
struct counts tally_since(const struct tally *tally, uint64_t second);
