/*
 * The software source. When a sample interrupts 64-bit user code, the thread stands still, and
 * x86/interpreter.h runs its next instructions to find the branches that it is about to take.
 */
#include "sample.h"
#include "x86/interpreter.h"
#include "x86/page_walk.h"

#define USER_CODE_SEGMENT 0x33
#define EFLAGS_ALIGNMENT_CHECK (1 << 18)
#define GIB (1ULL << 30)
#define FOUR_LEVEL_KERNEL_START 0xffff800000000000ULL

char LICENSE[] SEC("license") = "Dual MIT/GPL";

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
};

struct mm_struct___x86 {
	void *pgd;
};

struct task_struct___x86 {
	struct sched_entity___x86 se;
	struct mm_struct___x86 *mm;
	int tgid;
	struct thread_struct___x86 thread;
};

#pragma clang attribute pop

/* An entry for each possible CPU: a per-CPU map's values cannot be this large. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct machine));
} machines SEC(".maps");

/*
 * Processes that were seen to use WRFSBASE or WRGSBASE, by the low bits of their pid. The kernel's
 * copy of their segment bases is stale until the next context switch.
 */
__u32 segment_movers[256];

/* Reads a pointer as a number, on which the verifier allows arithmetic. */
INLINE __u64 pointer_value(const void *field)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), field);
	return value;
}

/* Our reads would trip a data watchpoint, whether it is the thread's own or the whole CPU's. */
INLINE bool has_watchpoint(struct task_struct___x86 *task)
{
	__u64 dr7, armed = 0;

	if (!bpf_core_field_exists(task->se.cfs_rq))
		return true;
	dr7 = read_kernel_word(pointer_value(&task->se.cfs_rq->rq) + settings.dr7_offset);
	for (int i = 0; i < 4; i++)
		armed |= (dr7 >> 2 * i & 3) * (dr7 >> (16 + 4 * i) & 3);
	return armed;
}

#define LOAD_REGISTER(number, name) \
	put_word(m, GENERAL_AT(number), known(*(volatile __u64 *)&regs->name))

INLINE void load_registers(struct machine *m, const struct pt_regs *regs)
{
	LOAD_REGISTER(0, rax);
	LOAD_REGISTER(1, rcx);
	LOAD_REGISTER(2, rdx);
	LOAD_REGISTER(3, rbx);
	LOAD_REGISTER(4, rsp);
	LOAD_REGISTER(5, rbp);
	LOAD_REGISTER(6, rsi);
	LOAD_REGISTER(7, rdi);
	LOAD_REGISTER(8, r8);
	LOAD_REGISTER(9, r9);
	LOAD_REGISTER(10, r10);
	LOAD_REGISTER(11, r11);
	LOAD_REGISTER(12, r12);
	LOAD_REGISTER(13, r13);
	LOAD_REGISTER(14, r14);
	LOAD_REGISTER(15, r15);
}

/*
 * Between samples the caches forget us, and the interpreter would miss in them one line after
 * another. Loads that do not depend on each other miss all at once.
 */
INLINE void warm_up(const struct machine *m)
{
	touch(m, __builtin_offsetof(struct machine, lines[64]), CACHE_LINE);
	touch(m->arena, SLOT_SIZE, CACHE_LINE);
	touch(m->decoded, 64 * sizeof(*m->decoded), CACHE_LINE);
	touch(m->decoded, sizeof(m->decoded) + ARENA_SIZE / 2, PAGE_BYTES);
	touch(opcodes, 7 * 64 * sizeof(*opcodes), CACHE_LINE);
	touch(choices, N_COMMON_CHOICES * sizeof(*choices), CACHE_LINE);
	touch(forms, N_COMMON_FORMS * sizeof(*forms), CACHE_LINE);
	touch(operand_offsets, CLASS_MASK * 32 * sizeof(*operand_offsets), CACHE_LINE);
}

INLINE void interpret(struct machine *m, __u32 window_instructions)
{
	struct task_struct___x86 *task = (void *)bpf_get_current_task_btf();
	__u32 pid = task->tgid, *mover = &ELEMENT(segment_movers, pid);
	__u64 stale = (is_nonzero(*mover ^ pid) ^ 1) * ORIGIN_ENVIRONMENT;

	m->host = pointer_value(&task->mm->pgd);
	m->address_bits = calibration.top_shift + LEVEL_BITS - 1;
	m->missing_features = settings.missing_features;
	put_word(m, FS_BASE_AT, derived(task->thread.fsbase, stale));
	put_word(m, GS_BASE_AT, derived(task->thread.gsbase, stale));
	run_window(m, window_instructions ?: settings.window_instructions);
	if (m->moves_segment_base && !stale) {
		*mover = pid;
		m->record.n_instructions = m->record.n_branches = 0;
	}
}

SEC("perf_event")
int sample_window(struct bpf_perf_event_data *context)
{
	/* Old kernels allow only whole words to be loaded from the registers. */
	const volatile struct pt_regs *regs = &context->regs;
	__u64 start_ns = bpf_ktime_get_ns(), segment = (__u16)regs->cs, eflags = regs->eflags;
	__u32 cpu = bpf_get_smp_processor_id();
	struct machine *m = bpf_map_lookup_elem(&machines, &cpu);

	if (!m)
		return 0;
	if (segment == USER_CODE_SEGMENT)
		warm_up(m);
	sample_begin(context, &m->record);
	m->record.ip = regs->rip;

	if (!(segment & 3)) {
		m->record.flags |= RECORD_KERNEL;
	} else if (segment != USER_CODE_SEGMENT || eflags & EFLAGS_ALIGNMENT_CHECK) {
		m->record.window_end = END_CPU_MODE;
	} else if (has_watchpoint((void *)bpf_get_current_task_btf())) {
		m->record.window_end = END_WATCHPOINT;
	} else {
		machine_reset(m, m->record.ip, eflags);
		load_registers(m, &context->regs);
		interpret(m, EVENT_TAG_WINDOW(event_tag(context)));
	}
	m->record.busy_ns = bpf_ktime_get_ns() - start_ns;
	sample_submit(context, &m->record, WINDOW_INSTRUCTIONS_MAX);
	return 0;
}

OUTLINE __u64 translate(__u64 table, __u64 address)
{
	return walk(table, address);
}

struct landmarks {
	__u64 table;
	__u64 address; /* Of a word of the daemon's, */
	__u64 value;   /* which holds this. */
};

/*
 * The direct map starts on a GiB boundary. With the right one, the tables map themselves. With a
 * wrong one, whatever is read in their place can seem to as well, so the word must be found too.
 */
static long try_direct_map(__u32 i, struct landmarks *marks)
{
	__u64 entry, mapped;

	calibration.direct_map = (marks->table & -GIB) - i * GIB;
	entry = translate(marks->table, marks->table);
	if (entry && physical_address(entry) == marks->table - calibration.direct_map) {
		entry = translate(marks->table, marks->address);
		mapped = calibration.direct_map + physical_address(entry) +
			 marks->address % PAGE_BYTES;
		calibration.encrypted = is_nonzero(entry & settings.encryption_bit);
		if (entry & PTE_USER && is_ram(physical_address(entry)) &&
		    read_kernel_word(mapped) == marks->value)
			return 1;
	}
	calibration.direct_map = 0;
	return 0;
}

/* The daemon runs this once, with the address of a word of its own and that word's value. */
SEC("raw_tp")
int calibrate(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct___x86 *task = (void *)bpf_get_current_task_btf();
	struct landmarks marks = { pointer_value(&task->mm->pgd), context->args[0],
				   context->args[1] };

	if (!bpf_core_field_exists(task->se.cfs_rq) ||
	    task->se.cfs_rq->rq->cpu != (int)bpf_get_smp_processor_id())
		return CALIBRATION_NO_RUN_QUEUE;

	calibration.top_shift =
		GIANT_SHIFT + LEVEL_BITS * (marks.table < FOUR_LEVEL_KERNEL_START ? 2 : 1);
	bpf_loop(settings.ram_end / GIB + 1, try_direct_map, &marks, 0);
	return calibration.direct_map ? CALIBRATION_DONE : CALIBRATION_FAILED;
}
