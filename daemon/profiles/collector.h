/* Turns samples into the rows of a store's profiles. */
#pragma once

#include "profiles/jit.h"

struct collector {
	struct profile_store store;
	struct jit_queue jit;
	struct modules *modules;
};

void collector_init(struct collector *collector, struct cap *cap, struct modules *modules,
		    struct map_context *maps);
void collector_deinit(struct collector *collector);

void collector_take_sample(struct collector *collector, struct process *process,
			   const struct sample *sample);

/* Files whatever has stopped waiting for a reader. */
void collector_settle(struct collector *collector, uint64_t time_ns);
