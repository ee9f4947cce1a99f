/* Keeps the statistics within their caps, by giving up the detail that says least. */
#pragma once

#include "stats/stats.h"

void stats_reclaim_edges(struct stats *stats);
void stats_reclaim_buckets(struct stats *stats);

static inline void stats_reclaim(struct stats *stats)
{
	const struct cap *caps = stats->processes->caps;

	if (caps[CAP_EDGES].used > caps[CAP_EDGES].limit)
		stats_reclaim_edges(stats);
	if (caps[CAP_HISTORY_BUCKETS].used > caps[CAP_HISTORY_BUCKETS].limit)
		stats_reclaim_buckets(stats);
}

/* Drops what has grown too old. Call it every few seconds. */
void stats_age(struct stats *stats, uint64_t time_ns);
