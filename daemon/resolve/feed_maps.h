/* When a feed's perf maps and jitdump are read, and when they name samples counted earlier. */
#pragma once

#include "resolve/feed.h"

/* Unless a query asks, a jitdump's late functions name earlier samples at most this often. */
#define DUMP_NAMING_INTERVAL_NS (10 * NS_PER_S)

bool process_may_have_map(const struct process *process);

/* Has the perf maps reread for the samples up to @time_ns, if the process is likely to have any. */
void feed_ask_for_maps(struct feed *feed, uint64_t time_ns);

/* Whether the read that feed_ask_for_maps() started for a sample at @time_ns has ended. */
bool feed_maps_are_read(const struct feed *feed, uint64_t time_ns);

/* Applies a jitdump's records up to @time_ns. Sets `has_late_functions` if samples came first. */
void feed_follow_dump(struct feed *feed, uint64_t time_ns);

/*
 * Runs late_names_start() in every store, on the samples since `named_until_ms`. If it is not the
 * feed's turn yet, it only sets `wants_names`.
 */
void feed_start_naming(struct feed *feed);
