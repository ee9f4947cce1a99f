/* A store that is filled directly with made-up samples, for tests of it and of queries. */
#pragma once

#include "query/query.h"

/* Midnight, 1 January 2027. */
#define EPOCH_MS INT64_C(1798761600000)
#define MADE_CPU_NS (10 * NS_PER_MS)
#define MADE_DEPTH_MAX 64

struct made_store {
	sd_event *event;
	struct workers *workers;
	struct cap caps[N_CAPS];
	struct ledger ledger;
	struct store *store;
};

/* With the default limits, at @now_ms. History goes to @folder, unless that is NULL. */
struct made_store *made_store_new(const char *folder, int64_t now_ms);

/* Writes what it holds, as perfd does when it stops. */
void made_store_free(struct made_store *made);
DEFINE_CLEANUP(struct made_store *, made_store_free)

/* Function N is "fN", in "/bin/" and the run's name. From this number on it is the kernel's. */
#define MADE_KERNEL 1000000

struct made_sample {
	struct run *run;
	int64_t time_ms;
	const char *thread;
	uint32_t stack[MADE_DEPTH_MAX]; /* Outermost first, up to a 0. */

	/* Conditional branches. Number N lies in function 1 + N / 16. */
	uint32_t first_edge;
	uint32_t n_edges;

	uint32_t n_repeats; /* It counts so many times more. */
};

/* Returns a run that @uid owns, to be unreferenced. */
struct run *made_run(pid_t pid, uid_t uid, const char *comm, int64_t start_ms);

void made_store_count(struct made_store *made, const struct made_sample *sample);

/* Moves time on to @now_ms, and waits until all that is due has been done. */
void made_store_advance(struct made_store *made, int64_t now_ms);

/* Merges @selection. Returns its gaps. */
unsigned int made_store_profile(struct made_store *made, struct selection selection,
				struct profile *ret);

/* A hash of a profile's totals and rows by names and offsets, whatever their numbers and order. */
uint64_t profile_digest(struct profile *profile);

/* All time, as root sees it. */
static inline struct selection all_history(void)
{
	return (struct selection){ .uid = UID_UNKNOWN,
				   .sees_all = true,
				   .range = { 0, TIME_MAX_MS } };
}
