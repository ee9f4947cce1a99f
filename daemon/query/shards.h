/* Merges a large snapshot on several threads. Each merges a shard, and the results are joined. */
#pragma once

#include "store/snapshot.h"

/*
 * Like snapshot_merge(), for a @merge that is empty, has one step, and whose `project` may be
 * called by several threads at once and makes one series of all.
 */
int shards_merge(struct snapshot *snapshot, struct merge *merge, unsigned int *gaps);
