/* A copy of a sample that waits for a reader, with the mappings and the run of its time. */
#pragma once

#include "resolve/feed.h"

struct waiting {
	struct sample sample;
	struct task_stamp stamp;
	char thread[16];
	struct user_stack stack;
	struct store *store;
	struct run *run;
	struct address_space *space;
	uint64_t queued_ns;
	struct cap *cap; /* That its bytes count against. */
	size_t size;
	struct waiting *prev, *next;
	uint64_t data[];
};

/* Returns NULL without memory. */
struct waiting *waiting_new(const struct sample *sample, struct store *store, struct feed *feed);
void waiting_free(struct waiting *waiting);

/* Its size, with its share of the stack pages that other waiting samples use too. */
size_t waiting_bytes(const struct waiting *waiting);
