/*
 * Wakes the daemon when a program starts whose file may be gone before the next batch is read: a
 * test that is deleted after its run, or the program of a container that ends with it.
 *
 * It does so once for each version of a file in each mount namespace, and never for what root had
 * installed before perfd started. So a build wakes nobody.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct super_block {
	__u32 s_dev;
};

/* The time of the last change is spelt in three ways: from Linux 6.11, from 6.6, and before. */
struct inode {
	kuid_t i_uid;
	struct super_block *i_sb;
	unsigned long i_ino;
	__s64 i_ctime_sec;
	__u32 i_ctime_nsec;
	struct timespec64 __i_ctime;
	struct timespec64 i_ctime;
};

struct file {
	struct inode *f_inode;
};

struct linux_binprm {
	struct file *file;
};

/* Unlike a namespace's inode number, these ids are never reused. `ns_id` is from Linux 6.18. */
struct mnt_namespace___counted {
	__u64 seq;
	struct {
		__u64 ns_id;
	} ns;
};

#pragma clang attribute pop

const volatile __u32 system_device; /* That /usr lies on, as the kernel numbers it. */
const volatile __s64 settled_s;	    /* Files from before this time count as installed. */

struct program {
	__u64 mount_namespace;
	__u64 inode;
	__u32 device;
	__u32 changed_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct program);
	__type(value, __u8);
} seen_programs SEC(".maps");

/* Its records only wake the daemon, which sets its size to one page. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} program_news SEC(".maps");

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)context->args[0];
	struct linux_binprm *exec = (void *)context->args[2];
	struct mnt_namespace___counted *mounts = (void *)BPF_CORE_READ(task, nsproxy, mnt_ns);
	struct inode *inode = BPF_CORE_READ(exec, file, f_inode);
	struct program program = { .inode = BPF_CORE_READ(inode, i_ino),
				   .device = BPF_CORE_READ(inode, i_sb, s_dev) };
	__s64 changed_s;
	__u8 nothing = 0;

	if (bpf_core_field_exists(inode->i_ctime_sec)) {
		changed_s = BPF_CORE_READ(inode, i_ctime_sec);
		/* From Linux 6.13 the top bit says whether anybody has asked for this time. */
		program.changed_ns = BPF_CORE_READ(inode, i_ctime_nsec) & 0x7fffffff;
	} else if (bpf_core_field_exists(inode->__i_ctime)) {
		changed_s = BPF_CORE_READ(inode, __i_ctime.tv_sec);
		program.changed_ns = BPF_CORE_READ(inode, __i_ctime.tv_nsec);
	} else {
		changed_s = BPF_CORE_READ(inode, i_ctime.tv_sec);
		program.changed_ns = BPF_CORE_READ(inode, i_ctime.tv_nsec);
	}
	if (program.device == system_device && changed_s < settled_s &&
	    BPF_CORE_READ(inode, i_uid.val) == 0)
		return 0;

	program.changed_ns ^= changed_s;
	if (bpf_core_field_exists(mounts->seq))
		program.mount_namespace = BPF_CORE_READ(mounts, seq);
	else if (bpf_core_field_exists(mounts->ns.ns_id))
		program.mount_namespace = BPF_CORE_READ(mounts, ns.ns_id);

	if (!bpf_map_lookup_elem(&seen_programs, &program) &&
	    bpf_map_update_elem(&seen_programs, &program, &nothing, BPF_NOEXIST) == 0)
		bpf_ringbuf_output(&program_news, &nothing, sizeof(nothing), 0);
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
