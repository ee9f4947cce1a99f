/* Sends the pieces that go before a sample: the bytes of its stack, and its chains of addresses. */
#pragma once

#include "sample.h"
#include "window/portable.h"

/* By ring. The daemon makes this map. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct ring_room);
} ring_rooms SEC(".maps");

INLINE struct ring_room *room_of(__u32 ring)
{
	return bpf_map_lookup_elem(&ring_rooms, &ring);
}

struct piece_buffer {
	/* For x86/user_stack.h. */
	__u64 table;
	__u64 next;
	__u64 end;
	__u64 n_bytes;
	__u32 ring;
	__u32 avoids_user_reads;

	struct piece_record record;
	__u8 bytes[PIECE_BYTES_MAX + 4096]; /* With a spare page, for the verifier's sake. */
};

/* One for each CPU is enough: the kernel runs no sampling program inside another. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct piece_buffer);
} piece_buffers SEC(".maps");

/* Sends the first @size of the buffer's bytes. */
INLINE bool piece_send(void *context, struct piece_buffer *buffer, __u64 size)
{
	if (size == 0)
		return false;
	OPAQUE(size);
	return size <= PIECE_BYTES_MAX &&
	       bpf_perf_event_output(context, &rings, buffer->ring, &buffer->record.mark,
				     sizeof(buffer->record) - sizeof(buffer->record.size) + size) ==
		       0;
}
