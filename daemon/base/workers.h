/*
 * Threads for work that would hold up the event loop: compressing, merging and the disk.
 *
 * Only the loop's thread changes the daemon's state. A piece of work reads what never changes, and
 * writes only into itself; the loop takes the result in when it is done.
 */
#pragma once

#include <systemd/sd-event.h>

#include "util.h"

/* Work in one lane never waits for another's, so a slow disk or query cannot delay sealing. */
enum lane {
	LANE_SEAL,
	LANE_UPKEEP,
	LANE_DISK,
	LANE_QUERY,
	N_LANES,
};

#define QUERY_THREADS 8

/* Embedded in a larger struct, which must live until done() has been called. */
struct work {
	void (*run)(struct work *work);	 /* On a worker thread. */
	void (*done)(struct work *work); /* On the loop's, and never from workers_submit(). */
	bool cancelled;			 /* A long run() looks at it now and then. */
	struct work *prev, *next;
};

struct workers;

int workers_new(sd_event *event, struct workers **ret);

/* Call it when no work is left. */
void workers_free(struct workers *workers);

/* If no thread can be started, it runs @work at once. */
void workers_submit(struct workers *workers, enum lane lane, struct work *work);

static inline void work_cancel(struct work *work)
{
	__atomic_store_n(&work->cancelled, true, __ATOMIC_RELAXED);
}

/* Calls done() for the work that has ended, as the loop does. With @wait, it waits for some. */
void workers_collect(struct workers *workers, bool wait);

bool workers_are_idle(const struct workers *workers);
