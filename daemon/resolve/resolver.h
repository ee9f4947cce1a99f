/*
 * The resolver: takes samples with addresses, and counts them into stores as locations.
 *
 * The problem. What lies at an address is known only for a moment: a JIT reuses it, a library is
 * unloaded, the process exits. But finding out takes a reader, which may take seconds.
 *
 * The data. A sample whose mappings, files and perf maps are at hand is counted at once. Any other
 * is copied into its process's queue, with the mappings of its time, and is counted when the
 * readers have answered. This is the only place where samples wait.
 *
 * The invariants.
 *  - Each sample is counted exactly once. One that has waited too long, or that would pass the cap
 *    on waiting_bytes, is counted with what is known.
 *  - A perf map names a sample only if it was read after the sample, and soon after.
 *  - A process that waits holds up no other.
 *
 * Counting addresses at once and naming them at query time needs no queue. It was rejected because
 * a stack cannot even be unwound before its files are read, and history must outlive the files.
 *
 * queue.c takes samples in, locator.c finds their locations, and count.c counts them. resolver.c
 * follows the processes and the readers, and readiness.c tells queries whether to wait.
 */
#pragma once

#include "resolve/count.h"
#include "resolve/feed.h"
#include "symbols/jit/map_reading.h"

struct resolver {
	/* pipeline.c sets these. */
	struct process_table *processes;
	struct modules *modules;
	struct map_context *maps;
	struct kernel_symbols *kernel; /* NULL while the samples' kernel is unknown. */
	struct ledger *ledger;

	struct drafts drafts;
	struct debug_names debug_names;

	struct store **stores; /* All that samples are going into. */
	size_t n_stores, stores_capacity;

	/* These count always-on samples. */
	uint64_t n_late_samples;
	uint64_t stack_ends[N_STACK_ENDS];

	struct holdings naming_turns;
	struct cap naming_cap; /* Only counts them. */

	struct feed *watched;
	struct process **forks; /* This batch's children of JIT processes. */
	size_t n_forks, forks_capacity;
	struct run *overflow; /* Of the samples whose processes found no room. */
	uint64_t last_version;
	uint64_t searched_ns; /* When a query last had debug files looked for. */
	bool is_closing;

	struct located located;
	struct locator *locators; /* A cache by pid. Their number is a power of 2. */
	size_t n_locators;
	uint64_t generation; /* Raising it makes every locator look its addresses up again. */
};

/* Call it once the first group of fields is set, and the readers exist. Returns 0 or -ENOMEM. */
int resolver_init(struct resolver *resolver);

/* Has new names demangled, and debug files looked for. Call it every few seconds. */
void resolver_tidy(struct resolver *resolver);

/* Counts whatever is still waiting. From then on nothing waits. */
void resolver_close(struct resolver *resolver);

/* Call it once the readers and workers are idle, and before the processes go. */
void resolver_deinit(struct resolver *resolver);

int resolver_add_store(struct resolver *resolver, struct store *store);
void resolver_remove_store(struct resolver *resolver, struct store *store);

/* @process is NULL if there was no room for it. */
void resolver_take_sample(struct resolver *resolver, struct store *store, struct process *process,
			  const struct sample *sample);

/* Everything up to @time_ns is in. Asks for the perf maps that those samples need. */
void resolver_end_batch(struct resolver *resolver, uint64_t time_ns);

/* A file or the kernel's symbols have been read, so waiting samples may be ready. */
void resolver_retry(struct resolver *resolver);

/* The same after one file's look-up. It skips the feeds whose `awaited` file is still loading. */
void resolver_take_module_news(struct resolver *resolver);
void resolver_take_kernel_news(struct resolver *resolver);

/* pipeline.c calls these from struct process_hooks, and from the perf maps' `updated`. */
void resolver_take_fork(struct resolver *resolver, struct process *child, struct process *parent);
void resolver_take_exec(struct process *process);
void resolver_take_mapping(struct process *process);
void resolver_take_scan(struct process *process);
bool resolver_take_exit(struct process *process);
void resolver_release(struct process *process);
void resolver_take_map_news(struct process *process, struct map_news news);

/* Lists @process even if it is never sampled, as one with regions is. */
void resolver_list(struct resolver *resolver, struct process *process);

/* Brings the current run of @process up to date, as after process_observe_now(). */
void resolver_describe(struct process *process);

/* Removes a map that a user added, and takes back the names that it gave. */
void resolver_remove_map(struct process *process, struct map_source *source);

/* The time on CLOCK_MONOTONIC @age_ns ago, or 0 if that was before the machine started. */
static inline uint64_t time_ago_ns(uint64_t age_ns)
{
	uint64_t now = now_ns(CLOCK_MONOTONIC);

	return now - MIN(now, age_ns);
}

/* Which processes a query is about. */
struct interest {
	bool (*includes)(const struct process *process, void *context);
	void *context;
	uint64_t asked_ns;
	/* Kept for the resolver between the calls of one query. It starts as 0. */
	uint64_t *flushed_ns;
};

/* Rereads the perf maps of processes with unnamed JIT code: a JVM writes one only on request. */
void resolver_look_for_maps(struct resolver *resolver, const struct interest *interest);

enum readiness {
	READY,
	AWAITS_MAPS,	/* Perf maps are being read, or debug files looked for. */
	AWAITS_SAMPLES, /* Samples from before it was asked are not counted or named yet. */
};

/* Tells a query what it still waits for, and starts the naming that its samples need. */
enum readiness resolver_readiness(struct resolver *resolver, const struct interest *interest);

/* Call it after that for a range long past, which waits only for debug files and demangling. */
enum readiness resolver_readiness_of_past(struct resolver *resolver,
					  const struct interest *interest);
