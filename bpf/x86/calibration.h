/* What the daemon and the BPF program tell each other about the machine. */
#pragma once

#include <linux/types.h>

#define N_RAM_HOLES 8

struct address_range {
	__u64 start;
	__u64 size;
};

/* Set by the daemon before it loads the program. */
struct machine_settings {
	__u64 ram_end;				     /* The first physical address above RAM. */
	struct address_range ram_holes[N_RAM_HOLES]; /* The largest gaps below that. */
	__u64 encryption_bit;			     /* In page-table entries, on AMD; or 0. */
	__u32 run_queue_offset;			     /* Within a CPU's own variables. */
	__u32 dr7_offset;			     /* Likewise, of its debug register 7. */
	__u32 window_instructions;
	__u8 missing_features;
	__u8 has_direct_loads; /* Whether the kernel has bpf_rdonly_cast(). */
	__u8 knows_ram_holes;
	__u8 kernel_branches;
};

/* Found by the program, in the daemon's own page tables. */
struct calibration {
	__u64 direct_map; /* Where the kernel maps physical address 0. */
	__u32 top_shift;  /* Of the address bits that index the first table: 39 or 48. */
	__u32 encrypted;
};

enum calibration_result {
	CALIBRATION_FAILED,
	CALIBRATION_NO_RUN_QUEUE,
	CALIBRATION_DONE,
};

/* The kernel's variables that are not, during our interrupt, as the interrupted code left them. */
enum disturbed {
	/* Nesting counters. The window subtracts what the interrupt has added. */
	DISTURBED_PREEMPT_COUNT,
	DISTURBED_BPF_NESTING,
	DISTURBED_RCU_NESTING,
	DISTURBED_PAGEFAULT_NESTING,
	DISTURBED_MIGRATION_NESTING,
	N_COUNTERS_DISTURBED,

	/* The window treats the rest as unknown. */
	DISTURBED_SOFTIRQS = N_COUNTERS_DISTURBED,
	DISTURBED_IRQ_STACK_IN_USE,
	DISTURBED_IRQ_REGISTERS,
	DISTURBED_TIMERS,
	DISTURBED_RUNNING_TIMER,
	DISTURBED_LOCKDEP_CONTEXT,
	DISTURBED_LOCKDEP_ENABLED,
	DISTURBED_STACK, /* Below the stack pointer. It is no variable. */
	N_DISTURBED,
};

/* The low half of the preemption count, without the bit that asks to reschedule. */
#define PREEMPT_COUNT_MASK 0x7fffffff

/* One of each CPU's own variables, or a field of the running task. */
struct kernel_variable {
	__u32 offset;
	__u16 size; /* 0 if this kernel has no such variable. */
	__u16 is_in_task;
};

/* Whether a kernel preempts its own code when an interrupt returns. */
#define PREEMPTS_NEVER 0
#define PREEMPTS_ALWAYS 1

#define N_THUNK_RANGES 2

/* What the kernel's windows need. The daemon fills it in once the program is loaded. */
struct kernel_calibration {
	struct address_range text;
	struct address_range thunks[N_THUNK_RANGES];
	__u64 preempts; /* PREEMPTS_*, or the address of the static call that decides it. */
	struct kernel_variable segment_base;  /* this_cpu_off */
	struct kernel_variable irq_stack_top; /* hardirq_stack_ptr */
	struct kernel_variable disturbed[N_DISTURBED];

	/* The program measures these. */
	__u32 interrupt_shares[N_COUNTERS_DISTURBED];
	__u32 n_measurements;
	__u32 n_disagreements;

	__u16 refusal;	/* The enum window_end that says why kernel windows are off. */
	__u16 is_ready; /* They are on, and `refusal` does not apply. */
};

#define TSC_RATE_SHIFT 28
#define TSC_LINE_NS 1000000000 /* A line holds for this long. */

/* The time stamp counter as a function of CLOCK_MONOTONIC. See daemon/source/live/tsc.h. */
struct tsc_line {
	__u64 ns;
	__u64 ticks;
	__u64 rate; /* Ticks in a nanosecond, shifted by TSC_RATE_SHIFT; or 0 if not known. */
};

/* The daemon writes the other line, and then makes that the current one. */
struct tsc_lines {
	struct tsc_line lines[2];
	__u64 current;
};

static inline __u64 tsc_ticks_in(struct tsc_line line, __u64 ns)
{
	return ns * line.rate >> TSC_RATE_SHIFT;
}

static inline __u64 tsc_at(struct tsc_line line, __u64 ns)
{
	return line.ticks + tsc_ticks_in(line, ns - line.ns);
}

/* Asks the program for the address of a kernel symbol. */
struct symbol_query {
	char name[48];
	__u64 address;
};
