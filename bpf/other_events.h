/*
 * Looks at the other perf events of the sampled task and CPU, to see whether the task belongs to a
 * recording, and whether another tool wants the branch recorder.
 *
 * The kernel's lists are read without its locks, and only through reads that cannot fault. At worst
 * one sample is judged wrongly.
 */
#pragma once

#include <bpf/bpf_core_read.h>

#include "event_role.h"
#include "kernel_types.h"
#include "record.h"
#include "window/portable.h"

/* The limit on a list's search. perf gives a task an event or two for each CPU, newest first. */
#define EVENTS_SEARCHED_MAX 2048

/* By CPU. The daemon makes this map, and reads it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct recorder_watch);
} recorder_watches SEC(".maps");

/* By channel: the ROLE_FOR_MARKED_TASKS event that last fired here. It may have been freed. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, N_CHANNELS);
	__type(key, __u32);
	__type(value, __u64);
} cpu_events SEC(".maps");

#define EVENT_FIELD(event, field) BPF_CORE_READ((struct perf_event *)(event), field)

struct event_search {
	__u64 head;
	__u64 next;
	__u64 program; /* Of the event that is wanted; or 0 to look for a rival. */
	__u64 tag;
	__u64 found;
};

INLINE __u64 word_at(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* The kernel's needs_branch_stack(), which includes events that use the recorder implicitly. */
INLINE bool uses_recorder(__u64 event)
{
	return EVENT_FIELD(event, attr.branch_sample_type) != 0;
}

INLINE bool is_rival(__u64 event)
{
	return uses_recorder(event) && EVENT_FIELD(event, state) >= PERF_EVENT_STATE_INACTIVE &&
	       (EVENT_FIELD(event, attr.sig_data) & ROLE_OF_PERFD_MASK) != ROLE_OF_PERFD;
}

/* Any user can copy perfd's tag into an event, so the event's BPF program is compared too. */
INLINE bool is_ours(__u64 event, __u64 program, __u64 tag)
{
	return EVENT_FIELD(event, attr.sig_data) == tag &&
	       (__u64)EVENT_FIELD(event, prog) == program;
}

static long search_next_event(__u32 index, struct event_search *search)
{
	__u64 event = search->next - bpf_core_field_offset(struct perf_event, event_entry);

	if (!search->next || search->next == search->head)
		return 1;
	if (search->program ? is_ours(event, search->program, search->tag) : is_rival(event)) {
		search->found = true;
		return 1;
	}
	search->next = word_at(search->next);
	return 0;
}

/* Whether a perf_event_context has the event with @program and @tag; or, given none, a rival. */
OUTLINE int context_has_event(__u64 context, __u64 program, __u64 tag)
{
	struct event_search search = { .program = program, .tag = tag };

	if (!context)
		return false;
	search.head = context + bpf_core_field_offset(struct perf_event_context, event_list);
	search.next = word_at(search.head);
	bpf_loop(EVENTS_SEARCHED_MAX, search_next_event, &search, 0);
	return search.found;
}

INLINE bool task_has_event(__u64 program, __u64 tag)
{
	struct task_struct___two_contexts *old = (void *)bpf_get_current_task();
	struct task_struct *task = (void *)old;

	if (bpf_core_field_exists(old->perf_event_ctxp))
		return context_has_event((__u64)BPF_CORE_READ(old, perf_event_ctxp[0]), program,
					 tag) ||
		       context_has_event((__u64)BPF_CORE_READ(old, perf_event_ctxp[1]), program,
					 tag);
	return context_has_event((__u64)BPF_CORE_READ(task, perf_event_ctxp), program, tag);
}

INLINE bool is_exiting(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return task->flags & PF_EXITING;
}

INLINE struct recorder_watch *this_recorder_watch(void)
{
	return bpf_map_lookup_elem(&recorder_watches, &(__u32){ bpf_get_smp_processor_id() });
}

INLINE void watch_recorder(__u64 event)
{
	struct recorder_watch *watch = this_recorder_watch();
	__u64 context = (__u64)EVENT_FIELD(event, ctx);

	if (!watch)
		return;

	/* Before Linux 6.2, a timer that stands in for the PMU's event is in another context. */
	if (uses_recorder(event))
		watch->context = context;
	if (context_has_event(watch->context ?: context, 0, 0) || task_has_event(0, 0))
		watch->n_rivals++;
}

/*
 * Does what the role in @tag (event_role.h) asks for, and returns whether @event's sample counts.
 * While a recording's ROLE_FOR_MARKED_TASKS event is active on this CPU, it samples the recording's
 * tasks, and the samples of their ROLE_IN_THREAD events are dropped.
 */
OUTLINE int play_role(__u64 event, __u64 tag)
{
	__u64 *on_cpu = bpf_map_lookup_elem(&cpu_events, &(__u32){ EVENT_TAG_CHANNEL(tag) });
	__u64 program = (__u64)EVENT_FIELD(event, prog);
	__u64 other_tag = tag ^ (ROLE_IN_THREAD | ROLE_FOR_MARKED_TASKS);

	if (!on_cpu)
		return false;
	if (tag & ROLE_FOR_MARKED_TASKS) {
		*on_cpu = event;
		return is_exiting() || task_has_event(program, other_tag);
	}
	if (tag & ROLE_IN_THREAD)
		return !*on_cpu || !is_ours(*on_cpu, program, other_tag) ||
		       EVENT_FIELD(*on_cpu, state) != PERF_EVENT_STATE_ACTIVE ||
		       EVENT_FIELD(*on_cpu, oncpu) != (int)bpf_get_smp_processor_id();
	watch_recorder(event);
	return true;
}
