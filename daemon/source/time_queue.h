/* Holds records back until their time has come. Those of equal time keep their order. */
#pragma once

#include "util.h"

struct queue_entry {
	uint64_t time_ns;
	uint64_t serial;
	void *item;
};

struct time_queue {
	struct queue_entry *heap;
	size_t n;
	size_t capacity;
	uint64_t n_pushed;
};

/* Frees the items that are left, with free(). */
void time_queue_deinit(struct time_queue *queue);

int time_queue_push(struct time_queue *queue, uint64_t time_ns, void *item);

/* Takes the earliest item out if its time is at most @until_ns. Otherwise returns NULL. */
void *time_queue_pop(struct time_queue *queue, uint64_t until_ns);
