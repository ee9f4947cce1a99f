/*
 * What every sampling program does: stamp a record with its task, and write it to a ring.
 *
 * The problem. A sample must still make sense after its task has exited or changed its user, and is
 * taken in an interrupt, where nothing may wait.
 *
 * The data. include/record.h defines the records. A sample is a struct sample_record with a stamp
 * of its task, followed by its branches. Its stacks go before it, as pieces (piece.h). Each CPU has
 * one ring for always-on sampling, and one for all recordings.
 *
 * The invariants.
 *  - A sample that finds its ring full is counted in `lost_samples`.
 *  - The programs only capture. The daemon unwinds, names and counts.
 *
 * Counting in BPF maps would copy less. But it would lose the order of samples and mappings, which
 * the daemon needs to name code whose addresses are reused.
 */
#pragma once

#include <stdbool.h>
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"
#include "other_events.h"
#include "record.h"

/* The daemon makes these two maps, and shares them between programs. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} rings SEC(".maps");

/* For each channel, the samples that found their ring full. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, N_CHANNELS);
	__type(key, __u32);
	__type(value, __u64);
} lost_samples SEC(".maps");

/* On a kernel that keeps the flag somewhere unknown, nothing is dumpable. */
static __always_inline bool task_is_dumpable(struct task_struct *task, struct mm_struct *mm)
{
	struct mm_struct___bitmap *bitmap = (void *)mm;

	if (bpf_core_field_exists(task->exec_state)) {
		struct task_exec_state *state = task->exec_state;

		return bpf_core_field_exists(state->dumpable) && state &&
		       state->dumpable == TASK_DUMPABLE_OWNER;
	}
	if (bpf_core_type_exists(enum task_dumpable))
		return false;
	if (bpf_core_field_exists(bitmap->flags.__mm_flags))
		return (bitmap->flags.__mm_flags[0] & MM_DUMPABLE_MASK) == DUMPABLE_BY_OWNER;
	if (bpf_core_field_exists(mm->flags))
		return (mm->flags & MM_DUMPABLE_MASK) == DUMPABLE_BY_OWNER;
	return false;
}

static __always_inline void stamp_inner_pid(struct task_stamp *stamp, struct task_struct *leader)
{
	struct pid *pid = leader->thread_pid;
	__u64 level = pid ? pid->level : 0;

	stamp->inner_pid = leader->tgid;
	if (level == 0)
		return;

	/* The verifier allows no variable offset from a typed pointer, so make it a number. */
	const char *address = (const char *)BPF_CORE_READ(leader, thread_pid);

	address += __builtin_preserve_field_info(pid->numbers[0].nr, BPF_FIELD_BYTE_OFFSET);
	bpf_probe_read_kernel(&stamp->inner_pid, sizeof(stamp->inner_pid),
			      address + level * bpf_core_type_size(struct upid));
}

static __always_inline void stamp_task(struct task_stamp *stamp, struct task_struct *task)
{
	struct task_struct *leader = task->group_leader;
	const struct cred *cred = task->real_cred;
	struct nsproxy *namespaces = task->nsproxy;
	struct mm_struct *mm = task->mm;

	stamp->cgroup_id = bpf_get_current_cgroup_id();
	stamp->exec_id = task->self_exec_id;
	bpf_core_read_str(stamp->thread, sizeof(stamp->thread), &task->comm);
	if (leader) {
		stamp->start_time_ns = leader->start_boottime;
		stamp_inner_pid(stamp, leader);
		bpf_core_read_str(stamp->comm, sizeof(stamp->comm), &leader->comm);
	}
	if (cred) {
		stamp->uid = cred->uid.val;
		stamp->euid = cred->euid.val;
		stamp->suid = cred->suid.val;
	}
	if (namespaces)
		stamp->mount_namespace = namespaces->mnt_ns->ns.inum;
	if (mm && !(task->flags & PF_KTHREAD))
		stamp->flags = STAMP_HAS_MEMORY | (task_is_dumpable(task, mm) ? STAMP_DUMPABLE : 0);
}

static __always_inline struct bpf_perf_event_data_kern *
kernel_context(struct bpf_perf_event_data *context)
{
	struct bpf_perf_event_data_kern *pointer = (void *)context;

	/* Or the compiler would share this pointer's arithmetic with loads from the context. */
	asm volatile("" : "+r"(pointer));
	return pointer;
}

/* The address of the perf_event that has fired. */
static __always_inline __u64 event_of(struct bpf_perf_event_data *context)
{
	struct bpf_perf_event_data_kern *pointer = kernel_context(context);

	return (__u64)BPF_CORE_READ(pointer, event);
}

/*
 * A child inherits an event's program and attributes but not its BPF cookie (perf_event_alloc()),
 * so the tag travels in `sig_data`, which the kernel ignores unless `sigtrap` is set.
 */
static __always_inline __u32 event_tag(struct bpf_perf_event_data *context)
{
	__u64 event = event_of(context);

	return EVENT_FIELD(event, attr.sig_data);
}

/*
 * Fills in all of @record but `ip` and `registers`, and zeroes its counts and flags. Returns false
 * if the sample is not wanted.
 */
static __always_inline bool sample_begin(struct bpf_perf_event_data *context,
					 struct sample_record *record, __u64 began_ns)
{
	__u64 event = event_of(context), tag = EVENT_FIELD(event, attr.sig_data);

	/* Most PMUs cannot exclude the idle task themselves. */
	if (bpf_get_current_pid_tgid() == 0)
		return false;
	if (tag & (ROLE_IN_THREAD | ROLE_FOR_MARKED_TASKS | ROLE_WATCHES_RECORDER) &&
	    !play_role(event, tag))
		return false;

	__builtin_memset(record, 0, __builtin_offsetof(struct sample_record, registers));

	/* The context has a timer's first period, whatever PERF_EVENT_IOC_PERIOD has set since. */
	record->period = EVENT_FIELD(event, attr.sample_period);
	record->began_ns = began_ns;
	record->channel = EVENT_TAG_CHANNEL(tag);
	stamp_task(&record->stamp, bpf_get_current_task_btf());
	if (tag & ROLE_FOR_MARKED_TASKS && is_exiting())
		record->stamp.flags |= STAMP_EXITING;
	return true;
}

static __always_inline __u32 ring_of(const struct sample_record *record)
{
	return RING_INDEX(bpf_get_smp_processor_id(), record->channel != 0);
}

/* Writes @record and the @payload_size bytes after it in memory. False if the ring is full. */
static __always_inline bool sample_write(struct bpf_perf_event_data *context,
					 struct sample_record *record, __u64 payload_size)
{
	__u32 channel = record->channel;
	__u64 size = sizeof(*record) - sizeof(record->size) + payload_size;
	__u64 *lost;

	record->busy_ns = (bpf_ktime_get_ns() - record->began_ns) & (PIECE_MARK >> 1);
	if (bpf_perf_event_output(context, &rings, ring_of(record), &record->size + 1, size) == 0)
		return true;

	lost = bpf_map_lookup_elem(&lost_samples, &channel);
	if (lost)
		__sync_fetch_and_add(lost, 1);
	return false;
}
