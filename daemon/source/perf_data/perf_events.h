/* The events of a perf.data file, whose attributes say how each record is laid out. */
#pragma once

#include "source/perf_data/record_stream.h"
#include "source/sink.h"

struct event_id {
	uint64_t id;
	size_t event;
};

struct perf_events {
	struct perf_event_attr *attrs;
	size_t n_attrs;
	size_t attrs_capacity;
	struct event_id *ids;
	size_t n_ids;
	size_t ids_capacity;
	size_t n_sorted_ids;
	bool have_branches;
	size_t leader; /* The first event with branches, or else with chains: its index plus 1. */
};

/* A sample as the file has it. */
struct file_sample {
	uint64_t time_ns; /* These six are as in struct sample. */
	uint64_t ip;
	uint64_t cpu_ns;
	pid_t pid;
	pid_t tid;
	bool kernel;

	bool typed;
	size_t max_frames;
	size_t n_branches;
	const void *branches;	 /* Newest first, and perhaps unaligned. */
	struct bytes call_chain; /* With perf's PERF_CONTEXT_* markers. */

	/* From `--call-graph dwarf`. */
	uint64_t register_mask; /* If it is 0, the rest is unset. */
	bool is_32_bit;
	struct bytes registers;
	struct bytes user_stack;
};

void perf_events_deinit(struct perf_events *events);

/* @attr may be of any size: what this build does not know is ignored. -E2BIG past the limits. */
int perf_events_add(struct perf_events *events, struct bytes attr, struct bytes ids);

/* Whether its samples hold the last branches taken, and not a call stack or nothing. */
bool event_has_branches(const struct perf_event_attr *attr);

/* Whether @attr's samples count: all with branches, or else the leader's and its siblings'. */
bool perf_events_use(const struct perf_events *events, const struct perf_event_attr *attr);

/* Whether every kind of record carries a time. */
bool perf_events_are_timed(const struct perf_events *events);

/*
 * Returns 1; or 0 for a sample of an event that does not count; or -EBADMSG with a phrase in
 * @ret_why. @ret points into @record.
 */
int perf_events_decode_sample(struct perf_events *events, const struct perf_event_header *record,
			      struct file_sample *ret, const char **ret_why);

/* The time of a record that is not a sample, or 0 if it has none. */
uint64_t perf_events_record_time(struct perf_events *events,
				 const struct perf_event_header *record);
