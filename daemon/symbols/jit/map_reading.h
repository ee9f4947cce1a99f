/*
 * Has the readers bring a process's perf maps up to date. A *round* looks at each file once, and
 * ends with a call of the map_context's `updated`.
 */
#pragma once

#include "symbols/jit/process_maps.h"

/* After this long, a perf map may no longer say what lay at a sample's addresses. */
#define MAP_LATE_NS (2 * NS_PER_S)

enum map_need {
	MAP_NEED_FILE_CODE, /* The process ran code from files, which rarely has a map. */
	MAP_NEED_JIT_CODE,
	MAP_NEED_QUERY,
	MAP_NEED_LAST, /* The process has forked or exited, so read now, whatever the pauses. */
};

/*
 * Starts a round if one is due: after each batch for a process with a map, and ever less often for
 * one without.
 */
void process_maps_refresh(struct map_context *context, struct process *process, enum map_need need);

static inline bool process_maps_is_reading(const struct process_maps *maps)
{
	return maps && maps->job.active;
}
