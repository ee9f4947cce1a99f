/*
 * A sample's call stacks. The kernel walks its own. A program's stack is copied for the daemon to
 * unwind where its pages can be checked, and elsewhere the kernel follows its frame pointers.
 */
#pragma once

#include "piece.h"

#ifdef PERFD_ARCH_x86_64
#include "x86/user_stack.h"
#else
#define send_user_stack(context, buffer, record) false
#endif

const volatile bool takes_stacks;

INLINE void send_chain(void *context, struct piece_buffer *buffer, __u64 kind)
{
	long size = bpf_get_stack(context, buffer->bytes, CHAIN_DEPTH_MAX * sizeof(__u64),
				  kind == PIECE_USER_CHAIN ? BPF_F_USER_STACK : 0);

	buffer->record.address = kind;
	piece_send(context, buffer, size);
}

/* Call it just before @record is written. */
INLINE void send_stacks(void *context, struct sample_record *record)
{
	struct piece_buffer *buffer =
		takes_stacks ? bpf_map_lookup_elem(&piece_buffers, &(__u32){ 0 }) : NULL;

	if (!buffer)
		return;
	buffer->ring = ring_of(record);
	buffer->record.mark = PIECE_MARK;
	buffer->record.began_ns = record->began_ns;

	if (record->flags & RECORD_KERNEL)
		send_chain(context, buffer, PIECE_KERNEL_CHAIN);
	if (record->stamp.flags & STAMP_HAS_MEMORY && !send_user_stack(context, buffer, record))
		send_chain(context, buffer, PIECE_USER_CHAIN);
}
