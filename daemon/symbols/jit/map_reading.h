/*
 * Has the readers bring a process's perf maps up to date. The context's `updated` tells the
 * result.
 */
#pragma once

#include "symbols/jit/process_maps.h"

/* After this long, a perf map may no longer say what lay at a sample's addresses. */
#define MAP_LATE_NS (2 * NS_PER_S)

enum map_need {
	MAP_NEED_FILE_CODE, /* The process ran code from files, which rarely has a map. */
	MAP_NEED_JIT_CODE,
	MAP_NEED_QUERY,
	MAP_NEED_LAST, /* It has forked or exited, so this is the moment. */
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

struct map_upload;

/* Starts to merge @size bytes of @fd, which it takes, as the map called @name. */
int map_upload_new(struct map_context *context, struct process *process, const char *name, int fd,
		   uint64_t size, struct map_upload **ret);

/* -EINPROGRESS, 0, -ENODATA if no line was good, -ENOSPC at a limit, or another failure. */
int map_upload_result(const struct map_upload *upload);

/* An upload that is still being read is abandoned. */
void map_upload_free(struct map_upload *upload);
