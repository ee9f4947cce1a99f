/*
 * Keeps the totals of libperfd's timers, for processes that run and that have exited.
 *
 * The problem. A timer must cost its program almost nothing, and its totals must outlive a program
 * that is killed, or that ends before perfd has heard of it.
 *
 * The data. Each copy of libperfd in each run keeps its totals in a memfd, an *image*
 * (lib/regions/image.h), and announces that with a *beacon* (lib/regions/beacon.h). While the
 * program runs, perfd holds the memfd open and reads it only when asked. When the program ends,
 * perfd reads it a last time and closes it. If perfd came too late to open it, it uses the copy
 * that the program spelled out in the names of beacons as it exited.
 *
 * The invariants.
 *  - An image's bytes are untrusted, however they came.
 *  - Only the image's owner, root and the admin_group see it.
 *  - A cap takes only from the user who holds most.
 *  - An answer that lacks an image, or has an outdated one, says `incomplete`.
 *
 * Having programs send their totals to perfd's socket would be simpler. But a killed program sends
 * nothing, and one in a container cannot reach the socket.
 */
#pragma once

#include "base/holdings.h"
#include "process/process.h"
#include "regions/image.h"

struct regions {
	struct holdings bytes; /* Of CAP_REGION_BYTES. */
	struct holdings files; /* Of CAP_REGION_FILES: the memfds that are held open. */
};

/* For every executable mapping of a live source. Returns whether libperfd made it. */
bool regions_take_mapping(struct regions *regions, struct process *process,
			  const struct code *code);

/* The process has exited, or begun another program. */
void regions_take_end(struct process *process);

/* Call it at an exec, while the process still has the owner of its old program. */
void regions_take_exec(struct process *process);

void regions_release(struct process *process);

/* Returns true if the totals were read after @time_ns, or are final. Otherwise starts a read. */
bool regions_refresh(struct process *process, uint64_t time_ns);

/* False if the process is known not to be @uid's. */
bool regions_may_show(const struct process *process, uid_t uid);

/*
 * Returns what @caller may see, as a merged image that is to be freed. Fails with -EACCES if the
 * caller owns neither the process nor any of its images.
 */
int regions_merge(const struct process *process, uid_t caller, struct image_header **ret);
