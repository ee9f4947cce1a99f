/*
 * The hardware source, which copies the CPU's branch stack at each sample. Without
 * `takes_branches`, the same program is the source of plain samples.
 */
#include "stacks.h"

#if defined(PERFD_ARCH_x86_64)
#define CONTEXT_IP(context) ((context)->regs.rip)
#define IN_KERNEL(context) ((WHOLE_WORD((context)->regs.cs) & 3) == 0)
#elif defined(PERFD_ARCH_aarch64)
#define CONTEXT_IP(context) ((context)->regs.pc)
#define IN_KERNEL(context) ((WHOLE_WORD((context)->regs.pstate) & PSR_MODE_MASK) != PSR_MODE_EL0t)
#elif defined(PERFD_ARCH_powerpc64le)
#define MSR_PROBLEM_STATE (1 << 14)
#define CONTEXT_IP(context) ((context)->regs.nip)
#define IN_KERNEL(context) (!(WHOLE_WORD((context)->regs.msr) & MSR_PROBLEM_STATE))
#else
/* The daemon does not know this machine, and never loads the program. */
#define CONTEXT_IP(context) 0
#define IN_KERNEL(context) true
#endif

/* The verifier refuses the narrow loads from the context that the compiler would prefer. */
#define WHOLE_WORD(field) (*(volatile __u64 *)&(field))

#define SMALLEST_PAGE 4096

char LICENSE[] SEC("license") = "Dual MIT/GPL";

extern int LINUX_KERNEL_VERSION __kconfig;

const volatile bool takes_branches;

/*
 * `copy_code` is set if the PMU gives no branch types: each branch's instruction is then copied,
 * for the daemon to classify. `kernel_branches` is set if the PMU records the kernel's branches.
 */
const volatile bool copy_code;
const volatile bool kernel_branches;

struct buffer {
	struct sample_record record;
	struct branch branches[HARDWARE_BRANCHES_MAX];
	struct branch_code room_for_code[HARDWARE_BRANCHES_MAX];
};

/* One for each CPU is enough: the kernel runs no sampling program inside another. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct buffer);
} buffers SEC(".maps");

/* Stays inside the page that the CPU has just run: the next one could be a device's. */
static __always_inline void read_code(struct branch_code *code, __u64 address, bool in_kernel)
{
	__u64 size = SMALLEST_PAGE - address % SMALLEST_PAGE;
	long r = -1;

	asm volatile("" : "+r"(size));
	if (size > sizeof(code->bytes))
		size = sizeof(code->bytes);

	/* Before commit d319f344561d, a user read that interrupts the kernel can deadlock. */
	if ((__s64)address < 0)
		r = bpf_probe_read_kernel(code->bytes, size, (void *)address);
	else if (address && (!in_kernel || LINUX_KERNEL_VERSION >= KERNEL_VERSION(6, 4, 0)))
		r = bpf_probe_read_user(code->bytes, size, (void *)address);
	code->size = r == 0 ? size : 0;
}

struct code_loop {
	struct buffer *buffer;
	__u64 n_branches;
};

static long read_code_of_branch(__u32 index, struct code_loop *loop)
{
	struct buffer *buffer = loop->buffer;
	__u64 i = index, n = loop->n_branches;

	asm volatile("" : "+r"(i), "+r"(n));
	if (i >= HARDWARE_BRANCHES_MAX || n > HARDWARE_BRANCHES_MAX)
		return 1;
	read_code((struct branch_code *)&buffer->branches[n] + i, buffer->branches[i].from,
		  buffer->record.flags & RECORD_KERNEL);
	return 0;
}

/*
 * On x86 and POWER a CPU has one filter for branches. It is that of the event that was added last,
 * even if that one could not run or has gone: see intel_pmu_lbr_add(), amd_pmu_lbr_add() and
 * power_pmu_add(). The filter is in struct cpu_hw_events, which is found from the sample's
 * `br_stack`, another of its fields.
 */
static __always_inline bool has_other_filter(struct bpf_perf_event_data *context, __u64 event)
{
	struct bpf_perf_event_data_kern *pointer = kernel_context(context);
	char *stack = (char *)BPF_CORE_READ(pointer, data, br_stack);
	struct cpu_hw_events___power *power;
	struct cpu_hw_events___x86 *x86;

	if (bpf_core_field_exists(struct cpu_hw_events___x86, br_sel)) {
		x86 = (void *)(stack -
			       bpf_core_field_offset(struct cpu_hw_events___x86, lbr_stack));
		return (__u32)BPF_CORE_READ(x86, br_sel) != EVENT_FIELD(event, hw.branch_reg.reg);
	}
	if (bpf_core_field_exists(struct cpu_hw_events___power, bhrb_filter)) {
		power = (void *)(stack -
				 bpf_core_field_offset(struct cpu_hw_events___power, bhrb_stack));
		return BPF_CORE_READ(power, bhrb_filter) != 0;
	}
	return false;
}

/* Returns the number of branches; or 0 if another tool's filter has thinned the stack. */
static __always_inline __u64 read_branches(struct bpf_perf_event_data *context,
					   struct buffer *buffer, __u64 event)
{
	long size = bpf_read_branch_records(context, buffer->branches, sizeof(buffer->branches), 0);
	struct recorder_watch *watch;

	if (size < 0)
		return 0;
	if (!has_other_filter(context, event))
		return size / sizeof(struct branch);

	watch = this_recorder_watch();
	if (watch) {
		watch->n_rivals++;
		watch->n_discarded_stacks++;
	}
	return 0;
}

SEC("perf_event")
int sample_hardware(struct bpf_perf_event_data *context)
{
	__u64 n = 0, entry_size = sizeof(struct branch), event = event_of(context);
	bool in_kernel = IN_KERNEL(context);
	struct buffer *buffer;
	__u32 zero = 0;

	buffer = bpf_map_lookup_elem(&buffers, &zero);
	if (!buffer || !sample_begin(context, &buffer->record, bpf_ktime_get_ns()))
		return 0;

	buffer->record.ip = CONTEXT_IP(context);
	buffer->record.flags = in_kernel ? RECORD_KERNEL : 0;

	/* A timer has no branches, nor has the event of a core without a recorder. */
	if (takes_branches && uses_recorder(event)) {
		buffer->record.flags |= RECORD_HARDWARE;

		/* A user-only stack stands still in a system call, and would count repeatedly. */
		if (kernel_branches || !in_kernel)
			n = read_branches(context, buffer, event);
	}
	buffer->record.n_branches = n;

	if (copy_code) {
		struct code_loop loop = { buffer, n };

		bpf_loop(n, read_code_of_branch, &loop, 0);
		buffer->record.flags |= RECORD_CODE;
		entry_size += sizeof(struct branch_code);
	}

	send_stacks(context, &buffer->record);
	asm volatile("" : "+r"(n));
	if (n <= HARDWARE_BRANCHES_MAX)
		sample_write(context, &buffer->record, n * entry_size);
	return 0;
}
