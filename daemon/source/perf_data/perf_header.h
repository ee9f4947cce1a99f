/*
 * What a perf.data file says about itself: its events, its machine and its files' build ids.
 *
 * A file keeps these before and after its data. In pipe mode they come as records among the others.
 * Functions that fail with -EBADMSG put the cause, as a phrase, into `why`.
 */
#pragma once

#include "source/perf_data/perf_events.h"

struct file_build_id;

struct perf_header {
	struct perf_events events;
	struct file_build_id *build_ids;
	char architecture[32]; /* Empty if unknown. */
	unsigned int n_cpus;
	bool has_this_host;    /* The file has this machine's host name, */
	bool has_this_release; /* and the release of the running kernel. */
	bool has_true_types;   /* A branch's type is right or unknown, even without TYPE_SAVE. */
	uint64_t data_offset;
	uint64_t data_size; /* Or UNTIL_END_OF_FILE. */
	bool truncated;
	const char *why;
};

/*
 * Fills in a zeroed @header, and leaves @fd at the start of the data. If @fd is a pipe and the data
 * is not in pipe mode, it is replaced by a temporary copy.
 */
int perf_header_read(struct perf_header *header, int *fd);
void perf_header_deinit(struct perf_header *header);

/* Ignores all but the records that stand in for the header. */
int perf_header_take_record(struct perf_header *header, const struct perf_event_header *record);

/* Returns NULL if the file lists none for @path. */
const struct build_id *perf_header_build_id(const struct perf_header *header, const char *path);
