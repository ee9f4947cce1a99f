/*
 * Copies the live part of a thread's stack into the ring. Each page is checked before it is read,
 * and one that fails is left out. BPF only.
 */
#pragma once

#include "page_walk.h"
#include "piece.h"

/* A function may keep what it has popped, or never pushed, this far below the stack pointer. */
#define RED_ZONE_BYTES 128

/* find_top() and send_go_stacks() accept a stack's top only within this distance of rsp. */
#define STACK_BYTES_MAX (256ULL << 20)

/* Of a stack whose end is unknown, such as a coroutine's, so much is copied. */
#define UNKNOWN_STACK_BYTES (32 << 10)

/* struct rt_sigframe lies this far below the saved vector registers, which are aligned to 64. */
#define SIGNAL_FRAME_BYTES 456
#define SIGNAL_FRAME_RSP 168
#define SIGNAL_FRAME_VECTORS 232
#define SIGNAL_VECTOR_BYTES_MAX 16384

/*
 * The offset of `m`, the thread, in Go's runtime.g. A runtime.g starts with its stack's bounds, and
 * a runtime.m with a pointer to the g of its system stack.
 */
#define GO_THREAD_OFFSET 48
#define GO_SYSTEM_FRAMES_MAX 64

extern int LINUX_KERNEL_VERSION __kconfig;

OUTLINE __u64 check_stack_page(__u64 table, __u64 address)
{
	return check_user_page(table, address);
}

/* Reads @size bytes within one page to offset @at of the buffer's bytes, or returns false. */
OUTLINE int read_stack(struct piece_buffer *buffer, __u64 at, __u64 address, __u64 size)
{
	__u64 entry;

	if (!buffer || at > PIECE_BYTES_MAX || size > PAGE_BYTES)
		return false;
	entry = check_stack_page(buffer->table, address);
	if (!(entry & PAGE_READABLE))
		return false;
	if (!buffer->avoids_user_reads)
		return bpf_probe_read_user(buffer->bytes + at, size, (void *)address) == 0;

	/* The bytes count only if the page is still the thread's afterwards. */
	return bpf_probe_read_kernel(buffer->bytes + at, size,
				     (void *)(calibration.direct_map + (entry & -PAGE_BYTES) +
					      address % PAGE_BYTES)) == 0 &&
	       check_stack_page(buffer->table, address) == entry;
}

/* Gives 0 for a word that cannot be read. */
INLINE __u64 read_user_word(struct piece_buffer *buffer, __u64 address)
{
	if (address % 8 != 0 || address < PAGE_BYTES ||
	    !read_stack(buffer, PIECE_BYTES_MAX, address, 8))
		return 0;
	return WORD(buffer->bytes + PIECE_BYTES_MAX);
}

struct stack_loop {
	void *context;
	struct piece_buffer *buffer;
};

INLINE __s64 room_for_stacks(const struct ring_room *room)
{
	__s64 left = room->left - room->windows_only;

	return left > 0 ? left : 0;
}

/* Returns false if the ring has no room for it. */
INLINE bool send_bytes(struct stack_loop *loop)
{
	struct piece_buffer *buffer = loop->buffer;
	struct ring_room *room = room_of(buffer->ring);
	__s64 size = buffer->n_bytes;

	buffer->n_bytes = 0;
	if (size == 0)
		return true;
	if (!room || room_for_stacks(room) < size || !piece_send(loop->context, buffer, size))
		return false;
	__sync_fetch_and_add(&room->left, -size);
	return true;
}

static long copy_page(__u32 index, struct stack_loop *loop)
{
	struct piece_buffer *buffer = loop->buffer;
	__u64 address = buffer->next,
	      size = smaller(PAGE_BYTES - address % PAGE_BYTES, buffer->end - address);
	bool is_read = read_stack(buffer, buffer->n_bytes, address, size);

	if (buffer->n_bytes == 0)
		buffer->record.address = address;
	buffer->n_bytes += is_read ? size : 0;
	buffer->next = address + size;
	if (is_read && buffer->next < buffer->end &&
	    buffer->n_bytes <= PIECE_BYTES_MAX - PAGE_BYTES)
		return 0;
	return !send_bytes(loop) || buffer->next >= buffer->end;
}

INLINE void send_range(struct stack_loop *loop, __u64 start, __u64 end)
{
	loop->buffer->n_bytes = 0;
	loop->buffer->next = start & -8;
	loop->buffer->end = end & -8;
	bpf_loop((STACK_INNER_BYTES + STACK_OUTER_BYTES) / PAGE_BYTES + 2, copy_page, loop, 0);
}

/* Sends the stack from @sp to @top; or only its two ends, if it is large for the ring's room. */
OUTLINE int send_stack(struct bpf_perf_event_data *context, struct piece_buffer *buffer, __u64 sp,
		       __u64 top)
{
	struct stack_loop loop = { context, buffer };
	struct ring_room *room = buffer ? room_of(buffer->ring) : NULL;
	__u64 inner;

	if (!room || sp < RED_ZONE_BYTES || sp >= top)
		return 0;
	inner = smaller((__u64)room_for_stacks(room) / 2 + PAGE_BYTES, STACK_INNER_BYTES);
	if (top - sp > inner + STACK_OUTER_BYTES) {
		send_range(&loop, sp - RED_ZONE_BYTES, sp + inner);
		send_range(&loop, top - STACK_OUTER_BYTES, top);
	} else {
		send_range(&loop, sp - RED_ZONE_BYTES, top);
	}
	return 0;
}

/*
 * Returns the top of the stack that @sp is in. The main thread's ends at mm->start_stack. For other
 * threads, C libraries put the thread pointer, fsbase, just above the stack.
 */
INLINE __u64 find_top(struct task_struct___x86 *task, __u64 sp)
{
	__u64 distance = smaller(task->mm->start_stack - sp, task->thread.fsbase - sp);

	return sp + (distance < STACK_BYTES_MAX ? distance + 8 : UNKNOWN_STACK_BYTES);
}

static long try_signal_frame(__u32 index, struct stack_loop *loop)
{
	struct piece_buffer *buffer = loop->buffer;
	__u64 vectors = (buffer->end & -64) - index * 64, frame = vectors - SIGNAL_FRAME_BYTES;

	if (read_user_word(buffer, frame + SIGNAL_FRAME_VECTORS) != vectors)
		return 0;
	buffer->next = read_user_word(buffer, frame + SIGNAL_FRAME_RSP);
	return 1;
}

/* Returns the rsp saved in the outermost signal frame of the alternate stack with @top; or 0. */
OUTLINE __u64 find_interrupted(struct piece_buffer *buffer, __u64 top)
{
	if (!buffer)
		return 0;
	buffer->next = 0;
	buffer->end = top;
	bpf_loop(SIGNAL_VECTOR_BYTES_MAX / 64, try_signal_frame,
		 &(struct stack_loop){ NULL, buffer }, 0);
	return buffer->next;
}

static long follow_go_frame(__u32 index, struct stack_loop *loop)
{
	struct piece_buffer *buffer = loop->buffer;
	__u64 frame = buffer->next;

	if (frame < buffer->record.address || frame >= buffer->end)
		return 1;
	buffer->next = read_user_word(buffer, frame);
	return 0;
}

/*
 * Go keeps the running goroutine just below the thread pointer. On a thread's system stack, the
 * frame pointers lead on to the goroutine that it works for. Returns false if this is not Go.
 */
OUTLINE int send_go_stacks(struct bpf_perf_event_data *context, struct piece_buffer *buffer,
			   __u64 sp, __u64 rbp)
{
	__u64 g, thread, system, top;

	if (!buffer)
		return false;
	g = read_user_word(buffer, current_task()->thread.fsbase - 8);
	top = read_user_word(buffer, g + 8);
	if (top - sp > STACK_BYTES_MAX)
		return false;
	thread = read_user_word(buffer, g + GO_THREAD_OFFSET);
	system = read_user_word(buffer, thread);
	if (!system || read_user_word(buffer, system + GO_THREAD_OFFSET) != thread)
		return false;
	send_stack(context, buffer, sp, top);
	if (g != system)
		return true;

	buffer->record.address = sp;
	buffer->next = rbp;
	buffer->end = top;
	bpf_loop(GO_SYSTEM_FRAMES_MAX, follow_go_frame, &(struct stack_loop){ NULL, buffer }, 0);
	if (buffer->next - sp >= top - sp)
		send_stack(context, buffer, buffer->next, buffer->next + PIECE_BYTES_MAX);
	return true;
}

/* Returns false if pages cannot be checked on this machine. */
INLINE bool send_user_stack(void *context, struct piece_buffer *buffer,
			    struct sample_record *record)
{
	struct task_struct___x86 *task = current_task();
	struct user_registers *registers = &record->registers;
	__u64 sp, alternate_top = task->sas_ss_sp + task->sas_ss_size;

	if (!calibration.direct_map)
		return false;

	/* During an exec the registers are the old program's. io_uring's threads never had any. */
	if (is_in_exec(task) ||
	    bpf_probe_read_kernel(registers, sizeof(*registers),
				  (void *)bpf_task_pt_regs((void *)task)) ||
	    !registers->ip)
		return true;
	record->flags |= RECORD_REGISTERS;
	if ((__u16)registers->cs != USER_CODE_SEGMENT || has_watchpoint(task))
		return true;

	/* Before commit d319f344561d, a user read that interrupts the kernel can deadlock. */
	buffer->avoids_user_reads =
		record->flags & RECORD_KERNEL && LINUX_KERNEL_VERSION < KERNEL_VERSION(6, 4, 0);
	buffer->table = pointer_value(&task->mm->pgd);
	sp = registers->rsp;
	if (sp - task->sas_ss_sp < task->sas_ss_size) {
		send_stack(context, buffer, sp, alternate_top);
		sp = find_interrupted(buffer, alternate_top);
	} else if (send_go_stacks(context, buffer, sp, registers->rbp)) {
		return true;
	}
	send_stack(context, buffer, sp, find_top(task, sp));
	return true;
}
