/*
 * The few kernel fields that the programs read. CO-RE finds their offsets at load time; a dumped
 * vmlinux.h would tie the build to one kernel and one compiler.
 */
#pragma once

#include <linux/types.h>

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000

/* The value of the dumpable flag that lets a process's owner inspect it. */
#define DUMPABLE_BY_OWNER 1
#define MM_DUMPABLE_MASK 3

enum task_dumpable {
	TASK_DUMPABLE_OWNER = DUMPABLE_BY_OWNER,
};

enum perf_event_state {
	PERF_EVENT_STATE_INACTIVE = 0, /* Enabled, but not on the PMU. Disabled ones are less. */
	PERF_EVENT_STATE_ACTIVE = 1,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct {
	void *pgd;
	unsigned long flags;
};

/* From Linux 6.18 the flags are a bitmap. */
struct mm_struct___bitmap {
	struct {
		unsigned long __mm_flags[1];
	} flags;
};

/* In 7.x the dumpable flag moved here from the mm's flags. */
struct task_exec_state {
	enum task_dumpable dumpable;
};

typedef struct {
	__u32 val;
} kuid_t;

struct cred {
	kuid_t uid;
	kuid_t euid;
	kuid_t suid;
};

struct upid {
	int nr;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct ns_common {
	unsigned int inum;
};

struct mnt_namespace {
	struct ns_common ns;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
};

struct list_head {
	struct list_head *next;
};

struct perf_event_context {
	struct list_head event_list;
};

/* Before Linux 6.2 a task had one context for hardware events, and one for software events. */
struct task_struct___two_contexts {
	struct perf_event_context *perf_event_ctxp[2];
};

struct task_struct {
	unsigned int flags;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct mm_struct *mm;
	struct task_exec_state *exec_state;
	const struct cred *real_cred;
	struct pid *thread_pid;
	struct nsproxy *nsproxy;
	__u64 start_boottime;
	__u64 self_exec_id;
	char comm[16];
	struct perf_event_context *perf_event_ctxp;
};

struct perf_event_attr___kernel {
	__u64 sample_period;
	__u64 branch_sample_type;
	__u64 sig_data;
};

struct hw_perf_event_extra {
	unsigned int reg;
};

struct hw_perf_event {
	struct hw_perf_event_extra branch_reg;
};

struct perf_event {
	struct list_head event_entry;
	enum perf_event_state state;
	int oncpu;
	struct perf_event_attr___kernel attr;
	struct hw_perf_event hw;
	struct perf_event_context *ctx;
	struct bpf_prog *prog;
};

struct perf_branch_stack {
	__u64 nr;
};

struct perf_sample_data {
	struct perf_branch_stack *br_stack;
};

/* What the PMU's driver keeps for each CPU: the stack that it has last read, and its filter. */
struct cpu_hw_events___x86 {
	struct perf_branch_stack lbr_stack;
	__u64 br_sel;
};

struct cpu_hw_events___power {
	struct perf_branch_stack bhrb_stack;
	__u64 bhrb_filter;
};

/* What a program's context really points to. */
struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
	struct perf_event *event;
};

#pragma clang attribute pop
