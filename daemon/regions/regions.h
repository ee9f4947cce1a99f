/*
 * Keeps the totals of libperfd's timers, for processes that run and that have exited.
 *
 * A process has an image for each program that it has run, and each copy of the library in that.
 * While the program runs, perfd holds the image's memory open and reads it only when asked. When
 * the program ends, perfd reads it a last time and lets go. An image whose memory perfd came too
 * late to open has what the program spelled out on exit. Either way the bytes are untrusted.
 */
#pragma once

#include "regions/image.h"
#include "process/process.h"

struct regions {
	struct region_image *holding; /* Those that hold bytes; the least recently updated first. */
	struct region_image *open;    /* Those that hold a descriptor. */
};

/* For every executable mapping of a live source. Returns whether libperfd made it. */
bool regions_take_mapping(struct regions *regions, struct process *process,
			  const struct code *code);

/* The process has exited, or begun another program. */
void regions_take_end(struct process *process);

void regions_release(struct process *process);

/* Whether the totals are as new as @time_ns, or as new as they can be. If not, has them read. */
bool regions_refresh(struct process *process, uint64_t time_ns);

/* False if the process is known not to be @uid's. */
bool regions_may_show(const struct process *process, uid_t uid);

/*
 * Returns what @caller may see, as a merged image that is to be freed. Fails with -EACCES if the
 * caller owns neither the process nor any of its images.
 */
int regions_merge(const struct process *process, uid_t caller, struct image_header **ret);
