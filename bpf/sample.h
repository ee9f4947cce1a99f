/* What every sampling program does: stamp a record with its task, and write it to the CPU's ring. */
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"
#include "record.h"

/* The daemon sizes these maps, and shares them between programs. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} rings SEC(".maps");

/* Samples that found their ring full. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} lost_samples SEC(".maps");

/* Fills in all of @record but `ip`, and zeroes its counts and flags. */
static __always_inline void sample_begin(struct bpf_perf_event_data *context,
					 struct sample_record *record)
{
	struct task_struct *task = bpf_get_current_task_btf();

	*record = (struct sample_record){ .period = context->sample_period };
	record->stamp.start_time_ns = task->group_leader->start_boottime;
}

/* Writes @record and the branches that follow it in memory, where there is room for @max. */
static __always_inline void sample_submit(struct bpf_perf_event_data *context,
					  struct sample_record *record, const __u64 max)
{
	__u64 n = record->n_branches;
	__u32 zero = 0;
	__u64 *lost;

	asm volatile("" : "+r"(n));
	if (n > max)
		n = max;
	if (bpf_perf_event_output(context, &rings, BPF_F_CURRENT_CPU, record,
				  sizeof(*record) + n * sizeof(struct branch)) == 0)
		return;

	lost = bpf_map_lookup_elem(&lost_samples, &zero);
	if (lost)
		++*lost;
}
