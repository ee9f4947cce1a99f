/* A recording file: a header, then blocks. docs/formats.md gives its bytes. It is untrusted. */
#pragma once

#include "base/bytes.h"
#include "profile/block.h"

#define RECORDING_MAGIC "PERFDREC"
#define RECORDING_VERSION 1

/* A range of time, in milliseconds since 1970. */
struct span {
	int64_t start_ms;
	int64_t end_ms;
};

struct recording_header {
	uint64_t frequency_hz; /* These two are 0 if unknown. */
	uint64_t n_cpus;
	uint64_t n_lost_samples;
	uint64_t gaps; /* A set of enum gap: what its writer knew to be missing. */

	struct span *spans; /* When samples were being taken. */
	size_t n_spans;
};

/* Why an answer or a file lacks something. The numbers are stored. */
enum gap {
	GAP_DELETED = 1 << 0,  /* A cap has deleted samples of its range. */
	GAP_NO_EDGES = 1 << 1, /* Some branches count only in the totals. */
	GAP_FOLDED = 1 << 2, /* It selects pids, but short runs have been folded and lost theirs. */
	GAP_DAMAGED = 1 << 3,	  /* Stored history could not be read. */
	GAP_WAITING = 1 << 4,	  /* The newest samples still wait for their files to be read. */
	GAP_NO_CONTEXTS = 1 << 5, /* Some branches have lost their call stacks. */
};

/* Appends a whole file that holds @table. Returns 0 or -ENOMEM. */
int recording_file_write(const struct recording_header *header, const struct table *table,
			 struct buffer *out);

/*
 * These consume their part from the front of @file. They fail with -ENOEXEC if it is no recording
 * file, -EPROTONOSUPPORT if it is from a later release, -ENODATA if it ends early, or -EBADMSG. The
 * caller frees the header's `spans`, on failure too.
 */
int recording_file_read_header(struct bytes *file, struct recording_header *ret);

/* Returns 1 and a block that points into @file, or 0 at the end. */
int recording_file_next_block(struct bytes *file, struct block_source *ret);

/* Describes an error of the functions above, or of block.h, as a phrase about the file. */
const char *recording_file_strerror(int error);
