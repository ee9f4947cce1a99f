/* What the BPF programs write into the rings. The BPF programs and the daemon both include it. */
#pragma once

#include <linux/types.h>

/* As perf's PERF_BR_SPEC_*. */
enum speculation {
	SPECULATION_UNKNOWN,
	SPECULATION_WRONG_PATH,
	SPECULATION_NONE,
	SPECULATION_CORRECT_PATH,
	N_SPECULATIONS,
};

/* The numbers of the first 15 are perf's PERF_BR_*. */
enum branch_type {
	BRANCH_UNKNOWN,
	BRANCH_COND,
	BRANCH_UNCOND,
	BRANCH_IND,
	BRANCH_CALL,
	BRANCH_IND_CALL,
	BRANCH_RET,
	BRANCH_SYSCALL,
	BRANCH_SYSRET,
	BRANCH_COND_CALL,
	BRANCH_COND_RET,
	BRANCH_ERET,
	BRANCH_IRQ,
	BRANCH_SERROR,
	BRANCH_NO_TX,
	BRANCH_EXTENDED, /* The type is this plus the entry's extended type. */
};

#define N_EXTENDED_BRANCH_TYPES 8
#define N_BRANCH_TYPES (BRANCH_EXTENDED + N_EXTENDED_BRANCH_TYPES)

/* One branch, laid out as the kernel's struct perf_branch_entry is on a little-endian machine. */
struct branch {
	__u64 from;
	__u64 to;
	__u64 flags;
};

#define BRANCH_MISPREDICTED (1ULL << 0)
#define BRANCH_PREDICTED (1ULL << 1)
#define BRANCH_CYCLES(flags) (((flags) >> 4) & 0xffff)
#define BRANCH_TYPE_SHIFT 20
#define BRANCH_TYPE(flags) (((flags) >> BRANCH_TYPE_SHIFT) & 0xf)
#define BRANCH_SPECULATION(flags) (((flags) >> 24) & 0x3)
#define BRANCH_EXTENDED_TYPE(flags) (((flags) >> 26) & 0xf)

/* A conditional branch that fell through. Its `to` is the next instruction. */
#define BRANCH_NOT_TAKEN (1ULL << 33)

/* In a window: how many bytes a call instruction has. */
#define BRANCH_LENGTH_SHIFT 34
#define BRANCH_LENGTH(flags) (((flags) >> BRANCH_LENGTH_SHIFT) & 0xf)

#define WINDOW_INSTRUCTIONS_MIN 16
#define WINDOW_INSTRUCTIONS_DEFAULT 1024
#define WINDOW_INSTRUCTIONS_MAX 1024

#define STAMP_HAS_MEMORY (1U << 0) /* Not a kernel thread, nor one that is exiting. */
#define STAMP_DUMPABLE (1U << 1)

/* What /proc may no longer know about the sampled thread when the daemon gets to it. */
struct task_stamp {
	__u64 start_time_ns; /* Of the process, on CLOCK_BOOTTIME. */
	__u64 cgroup_id;     /* In the unified hierarchy. */
	__u32 uid;
	__u32 euid;
	__u32 suid;
	__u32 inner_pid;       /* The process's pid in its own pid namespace. */
	__u32 mount_namespace; /* The inode of /proc/PID/ns/mnt, or 0 if it has none. */
	__u32 flags;
	__u64 exec_id;	 /* Changes with each exec. */
	char comm[16];	 /* Of the thread group's leader. */
	char thread[16]; /* Of this thread. */
};

#define RECORD_KERNEL (1U << 0)	   /* The sample interrupted the kernel. */
#define RECORD_HARDWARE (1U << 1)  /* Its branches are the CPU's, newest first. */
#define RECORD_CODE (1U << 2)	   /* A struct branch_code for each follows the branches. */
#define RECORD_WINDOW (1U << 3)	   /* Its branches are the interpreter's. */
#define RECORD_REGISTERS (1U << 4) /* It has `registers`, and its stack may have been sent. */

/* Each tap has a channel. Channel 0 is always-on sampling. */
#define N_CHANNELS 256

/* What an event tells its program. A window of 0 instructions stands for the configured one. */
#define EVENT_TAG(channel, window_instructions) ((channel) | (window_instructions) << 8)
#define EVENT_TAG_CHANNEL(tag) ((__u8)(tag))
#define EVENT_TAG_WINDOW(tag) ((__u16)((tag) >> 8))

/* Each CPU has a ring for channel 0 and the side-band records, and one for all taps. */
#define RINGS_PER_CPU 2
#define RING_INDEX(cpu, for_taps) (RINGS_PER_CPU * (cpu) + (for_taps))

#define HARDWARE_BRANCHES_MAX 64

/* The bytes at a branch's source, for hardware that does not say what kind of branch it was. */
struct branch_code {
	__u8 bytes[15];
	__u8 size;
};

/* x86-64's struct pt_regs. */
struct user_registers {
	__u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
	__u64 system_call; /* Its number, or -1. */
	__u64 ip, cs, flags, rsp, ss;
};

/* The registers after a window's return to its outermost caller. An unknown one is 0. */
struct window_return {
	/* The branches up to and including that return, or 0 if there was none. */
	__u64 n_branches;
	__u64 rsp, rbp, rbx;
};

#define USER_CODE_SEGMENT 0x33

/* Followed by its branches. Pid, tid and time come from the perf record around it. */
struct sample_record {
	/*
	 * Not sent. In the ring perf's own 32-bit length of the raw data takes its place, so the
	 * rest is aligned, and can be read where it lies.
	 */
	__u32 size;
	__u32 busy_ns; /* How long the program took; never PIECE_MARK. */
	struct task_stamp stamp;
	__u64 ip;
	__u64 period; /* In the sampling event's unit. */
	__u16 n_branches;
	__u16 n_instructions; /* Software: how many the window ran. */
	__u16 window_end;     /* Software: why it ended. */
	__u8 flags;
	__u8 channel;
	__u64 began_ns; /* Equal in its piece_records, which tells them from a lost sample's. */
	struct window_return returned;
	struct user_registers registers;
};

/*
 * How many more bytes of stacks and of windows' branches a ring has room for. BPF takes from it,
 * and the daemon gives back what it has read. The rest of the ring is kept for bare samples and for
 * mappings, so those are lost last.
 */
struct ring_room {
	__s64 left;
	__s64 windows_only; /* So much of `left` is not for stacks. */
};

#define PIECE_MARK 0xffffffff

/* Values of piece_record's `address` for a piece that holds a call chain. */
#define PIECE_KERNEL_CHAIN 1
#define PIECE_USER_CHAIN 2

/* The kernel's default for kernel.perf_event_max_stack. */
#define CHAIN_DEPTH_MAX 127

/* A stack is copied from its inner end. Of a larger one, the outer end is copied too. */
#define STACK_INNER_BYTES (128 << 10)
#define STACK_OUTER_BYTES (32 << 10)
#define PIECE_BYTES_MAX (16 << 10)

/*
 * Followed by bytes of a stack, or by a call chain. A sample's pieces come just before its record.
 */
struct piece_record {
	__u32 size; /* As in struct sample_record. */
	__u32 mark;
	__u64 began_ns;
	__u64 address;
};

_Static_assert(sizeof(struct branch) == 24, "must match struct perf_branch_entry");
_Static_assert(sizeof(struct sample_record) == 320, "has implicit padding");
