/*
 * The reader's side of a perf event's ring buffer, and the merge of many rings by time.
 *
 * Records are read where they lie. Only one that wraps around the ring's end is copied.
 */
#pragma once

#include <linux/perf_event.h>

#include "source/sink.h"

#define RECORD_SIZE_MAX 65536

struct ring {
	struct perf_event_mmap_page *control; /* NULL while the ring is closed. */
	const uint8_t *data;
	size_t size;
	int fd;
	uint64_t head; /* As of ring_look(). */
	uint64_t tail;
	size_t n_piece_bytes;  /* From `tail` up to the next record that is no piece of a sample. */
	uint64_t next_time_ns; /* For the merge. */
	void *owner;
};

/* Maps @size bytes, a power of two of at least a page. Takes @fd over, even on failure. */
int ring_init(struct ring *ring, int fd, size_t size);
void ring_deinit(struct ring *ring);

/* Makes what the kernel has written so far readable, and returns how many bytes that is. */
size_t ring_look(struct ring *ring);

/*
 * Returns the oldest readable record after the pieces, or NULL. @spare has RECORD_SIZE_MAX bytes.
 */
const struct perf_event_header *ring_peek(const struct ring *ring, void *spare);
void ring_consume(struct ring *ring, const struct perf_event_header *record);

/* A page that is left out splits a stack, and so does the ring's end. */
#define STACK_PIECES_MAX 128

/* The call stacks that BPF wrote before one sample. `stack` points into the ring until consumed. */
struct pieces {
	uint64_t began_ns;
	struct chain kernel_chain;
	struct chain user_chain;
	size_t n_stack_pieces;
	struct stack_piece stack[STACK_PIECES_MAX];
	uint64_t addresses[2][CHAIN_DEPTH_MAX];
};

/* For a ring_handler. Returns the bytes of stack before its record, with any of lost samples. */
size_t ring_gather_pieces(const struct ring *ring, struct pieces *ret);

typedef void ring_handler(struct ring *ring, const struct perf_event_header *record,
			  uint64_t time_ns);

/*
 * Consumes the readable records up to @until_ns in time order, and reorders @rings. The events must
 * be made from event_attr().
 *
 * Read the clock for @until_ns before looking at any ring. A fork or a mapping is in its ring
 * before any code that depends on it runs, so it is then readable for every such sample up to that
 * time, whichever ring was looked at first.
 */
void rings_merge(struct ring **rings, size_t n, uint64_t until_ns, void *spare,
		 ring_handler *handle);
