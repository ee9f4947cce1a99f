/* Adds a map that a user has uploaded (`perfctl map add`). A reader parses it, chunk by chunk. */
#pragma once

#include "symbols/jit/process_maps.h"

struct map_upload;

/* Starts to merge @size bytes of @fd, which it takes, as the map called @name. */
int map_upload_new(struct map_context *context, struct process *process, const char *name, int fd,
		   uint64_t size, struct map_upload **ret);

/* -EINPROGRESS, 0, -ENODATA if no line was good, -ENOSPC at a limit, or another failure. */
int map_upload_result(const struct map_upload *upload);

/* An upload that is still being read is abandoned. */
void map_upload_free(struct map_upload *upload);
