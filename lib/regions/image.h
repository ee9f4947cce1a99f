/*
 * The format of region totals, which libperfd writes and perfd reads from shared memory. beacon.h
 * says how perfd finds that memory.
 *
 * An image is a header and then records, each a whole number of cache lines. Records are only
 * appended, and all but labels belong to one thread, which updates them without a lock. A reader
 * takes a copy first and trusts none of it: perfd_image_merge() accepts any bytes, and yields a
 * *merged* image, which is well formed and has each record once. In that, every label is followed
 * by its totals, its octaves in rising order, and its counters.
 *
 * Sending each pass to perfd was rejected: a system call costs more than the short regions that are
 * timed, and the program would depend on the daemon.
 */
#pragma once

#include <perfd/timer.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define IMAGE_MAGIC UINT64_C(0x3167726466726570) /* "perfdrg1" in little-endian order. */
#define IMAGE_MAX_BYTES (16 << 20)
#define IMAGE_MAX_LABELS 65536 /* More than fit in IMAGE_MAX_BYTES with a pass each. */
#define IMAGE_LINE_BYTES 64
#define IMAGE_TEXT_MAX 255

/*
 * Values of `owner`. With the first, only root may read the regions. With the second, the process
 * has one user, but is in a user namespace and cannot give the uid.
 */
#define IMAGE_NO_OWNER UINT32_MAX
#define IMAGE_INNER_OWNER (UINT32_MAX - 1)

/* Durations are counted in 16 steps for each power of two. Octave 0 holds 0 to 15 ticks. */
#define OCTAVE_STEP_BITS 4
#define OCTAVE_STEPS (1 << OCTAVE_STEP_BITS)
#define OCTAVES (64 - OCTAVE_STEP_BITS + 1)

struct image_header {
	uint64_t magic;
	uint32_t size;	   /* Of the header and the records that are complete. */
	uint32_t owner;	   /* The uid that the process claims as its owner. */
	uint64_t ticks_hz; /* 0 for this machine's time-stamp counter. */
	uint64_t dropped;  /* Passes that there was no room to record. */
	uint32_t incomplete;
	uint32_t unused[7];
};

enum record_kind {
	RECORD_LABEL = 1,
	RECORD_TOTALS,
	RECORD_OCTAVE,
	RECORD_COUNTER,
};

struct image_record {
	uint8_t kind;
	uint8_t octave;
	uint16_t size;
	uint32_t label; /* Labels are numbered from 0 as they appear, and before they are used. */
};

struct label_record {
	struct image_record head;
	char text[]; /* The name and the location, each ending in a zero. */
};

struct totals_record {
	struct image_record head;
	uint64_t count;
	uint64_t total_ticks;
	uint64_t self_ticks;
	uint64_t min_ticks;
	uint64_t max_ticks;
};

struct octave_record {
	struct image_record head;
	uint64_t counts[OCTAVE_STEPS];
};

struct counter_record {
	struct image_record head;
	uint64_t count; /* The passes in which it was available. */
	uint64_t total;
	char name[40];
};

_Static_assert(sizeof(struct image_header) == IMAGE_LINE_BYTES, "the header is one line");
_Static_assert(sizeof(struct counter_record) == IMAGE_LINE_BYTES, "merged counters are an array");

static inline const char *label_location(const char *text)
{
	return text + strlen(text) + 1;
}

static inline size_t image_round_up(size_t size)
{
	return (size + IMAGE_LINE_BYTES - 1) & ~(size_t)(IMAGE_LINE_BYTES - 1);
}

static inline unsigned int octave_of(uint64_t ticks)
{
	return 64 - OCTAVE_STEP_BITS - __builtin_clzll(ticks | (OCTAVE_STEPS - 1));
}

/* Each of an octave's steps is 2 to this power ticks wide. */
static inline unsigned int octave_shift(unsigned int octave)
{
	return octave - (octave > 0);
}

/* Bytes that claim to be an image, aligned to 8. */
struct image_bytes {
	const void *data;
	size_t size;
};

/*
 * Adds up images, by name and location. One that is damaged counts up to the damage, and sets
 * `incomplete`. Returns a merged image, to be freed, or NULL for want of memory.
 */
struct image_header *perfd_image_merge(const struct image_bytes *images, size_t n_images);

/* A region, pointing into its merged image. */
struct image_row {
	const char *name;
	const char *location;
	struct perfd_totals totals;
	const struct counter_record *counters;
	size_t n_counters;
};

/* Returns the regions of a merged image, ordered by name and to be freed, or NULL likewise. */
struct image_row *perfd_image_rows(const struct image_header *merged, size_t *ret_n_rows);
