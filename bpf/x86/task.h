/* The x86-64 kernel's own fields of a task. BPF only. */
#pragma once

#include <bpf/bpf_core_read.h>

#include "window/portable.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rq___x86 {
	int cpu;
};

struct cfs_rq___x86 {
	struct rq___x86 *rq;
};

struct sched_entity___x86 {
	struct cfs_rq___x86 *cfs_rq;
};

struct thread_struct___x86 {
	unsigned long fsbase;
	unsigned long gsbase;
	__u32 pkru;
};

struct mm_struct___x86 {
	void *pgd;
	unsigned long start_stack;
	struct {
		__u16 pkey_allocation_map;
	} context;
};

struct task_struct___x86 {
	struct sched_entity___x86 se;
	void *stack;
	struct mm_struct___x86 *mm;
	struct mm_struct___x86 *active_mm;
	int tgid;
	unsigned int in_execve : 1;
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	struct thread_struct___x86 thread;
};

#pragma clang attribute pop

/* Reads a pointer as a number, on which the verifier allows arithmetic. */
INLINE __u64 pointer_value(const void *field)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), field);
	return value;
}

INLINE struct task_struct___x86 *current_task(void)
{
	return (void *)bpf_get_current_task_btf();
}

/* As BPF_CORE_READ_BITFIELD_PROBED(), but without the path that clang-tidy warns about. */
INLINE bool is_in_exec(const struct task_struct___x86 *task)
{
	__u64 word = pointer_value((const char *)task + __CORE_RELO(task, in_execve, BYTE_OFFSET));

	return word << __CORE_RELO(task, in_execve, LSHIFT_U64) >>
	       __CORE_RELO(task, in_execve, RSHIFT_U64);
}
