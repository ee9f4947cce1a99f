/*
 * Cuts the data of a perf.data file into records, undoing `perf record -z`, in constant memory.
 *
 * The format is described in Linux's tools/perf/Documentation/perf.data-file-format.txt.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/bytes.h"

/* The records that perf itself adds to the kernel's. */
enum {
	PERF_FILE_RECORD_ATTR = 64,
	PERF_FILE_RECORD_TRACING_DATA = 66,
	PERF_FILE_RECORD_BUILD_ID = 67,
	PERF_FILE_RECORD_FINISHED_ROUND = 68,
	PERF_FILE_RECORD_AUXTRACE = 71,
	PERF_FILE_RECORD_FEATURE = 80,
	PERF_FILE_RECORD_COMPRESSED = 81,
	PERF_FILE_RECORD_COMPRESSED2 = 83,
};

#define UNTIL_END_OF_FILE UINT64_MAX

struct record_stream;

/* Reads @size bytes from @fd's position, which is @offset in the file. */
int record_stream_new(int fd, uint64_t offset, uint64_t size, struct record_stream **ret);
void record_stream_free(struct record_stream *stream);

/*
 * Returns 1 and a record that is 8-byte aligned and valid until the next call, or 0 at the end.
 * Fails with -ENODATA if the file ends early, and with -EBADMSG and a phrase in @ret_why if it is
 * corrupt.
 */
int record_stream_next(struct record_stream *stream, const struct perf_event_header **ret,
		       const char **ret_why);

/* Whether @record stays valid for as long as @stream does. */
bool record_stream_keeps(const struct record_stream *stream,
			 const struct perf_event_header *record);

/* Where in the file the last record starts, or the compressed one that held it. */
uint64_t record_stream_offset(const struct record_stream *stream);

static inline struct bytes record_body(const struct perf_event_header *record)
{
	return (struct bytes){ .next = (const uint8_t *)(record + 1),
			       .left = record->size - sizeof(*record) };
}
