/*
 * Holds items back until their time has come. Those of equal time keep their order.
 *
 * Input comes in long ascending runs, one for each CPU's buffer. Each run is a list, and a heap
 * merges the runs.
 */
#pragma once

#include "util.h"

/* The first member of an item. */
struct timed {
	struct timed *next;
	uint64_t time_ns;
};

struct time_run {
	uint64_t time_ns; /* Of its first item. */
	uint64_t serial;
	struct timed *first;
};

struct time_queue {
	struct time_run *heap;
	size_t n_runs;
	size_t capacity;
	uint64_t n_started;
	struct timed *newest; /* NULL once it has been taken out. */
};

/* Frees the items that are left, with free(). */
void time_queue_deinit(struct time_queue *queue);

int time_queue_push(struct time_queue *queue, struct timed *item);

/* Takes the earliest item out if its time is at most @until_ns. Otherwise returns NULL. */
void *time_queue_pop(struct time_queue *queue, uint64_t until_ns);
