/*
 * The kernel's memory, as the interrupted code will find it. BPF only.
 *
 * A page is read only if it is cached RAM both under its own address and in the direct map, and
 * then through the direct map. So whatever is mapped at its address meanwhile, no device is read.
 * Neither the walk nor bpf_probe_read_kernel() takes a lock.
 *
 * We run inside an interrupt of that code, which has changed some of what it will read. A counter
 * of nesting is put right: a sample of user mode, where all of them are 0, has shown how much the
 * interrupt adds. The other variables of enum disturbed are unknown. What the interrupt changes for
 * good, such as `jiffies`, is read as it is, since the code will find it so too.
 */
#pragma once

#include "kernel_mode.h"
#include "page_walk.h"

#define KERNEL_CODE_SEGMENT 0x10
#define IRQ_STACK_BYTES (16 << 10)
#define PREEMPT_SOFTIRQ_MASK 0xff00
#define OPCODE_JUMP 0xe9
#define JUMP_LENGTH 5

/* From the start of a window until our interrupt returns, about. */
#define RESUME_NS 50000

struct kernel_calibration kernel_calibration;
struct symbol_query symbol_query;

/* The daemon makes this map, and keeps it up to date. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tsc_lines);
} tsc_lines SEC(".maps");

/* Returns the entry that window/page.h describes. @table maps the user half too. */
OUTLINE __u64 check_kernel_page(__u64 table, __u64 address)
{
	__u64 half = (__s64)address >> user_address_bits(), entry, direct, frame;

	if (half + 1 > 1)
		return END_ABSENT_PAGE;
	entry = walk(table, address);
	frame = physical_address(entry);
	if (!entry)
		return END_ABSENT_PAGE;
	if (entry & PTE_KEY)
		return END_PROTECTED_PAGE;
	if (entry & PTE_UNCACHED || !is_ram(frame))
		return END_DEVICE_MEMORY;

	direct = walk(table, calibration.direct_map + frame);
	if (!direct || direct & PTE_UNCACHED || (direct ^ entry) & PTE_ADDRESS)
		return END_HIDDEN_PAGE;
	return page_rights(entry | (~half & PTE_NO_EXECUTE));
}

/* Makes the line at offset @at of the arena, from @address, as it was before the interrupt. */
OUTLINE int undo_disturbance(struct machine *m, __u64 at, __u64 address, __u64 index)
{
	const struct address_range *range;
	__u64 first, end;

	REQUIRE(m);
	range = &ELEMENT(m->kernel.disturbed, index);
	first = range->start > address ? range->start - address : 0;
	end = range->start + range->size - address;
	if (index < N_COUNTERS_DISTURBED) {
		WORD(cell(m, at + first)) -= kernel_calibration.interrupt_shares[index];
		return GO_ON;
	}
	for (__u64 i = 0; i < LINE_SIZE && first + i < smaller(end, LINE_SIZE); i++)
		cell(m, at + first + i)[SHADOW] = ORIGIN_INTERRUPT;
	return GO_ON;
}

/* Returns a bit for each enum disturbed that lies in the line at @address. */
OUTLINE __u64 find_disturbances(struct machine *m, __u64 address)
{
	__u64 found = 0;

	REQUIRE(m);
	for (int i = 0; i < N_DISTURBED; i++) {
		const struct address_range *range = &m->kernel.disturbed[i];

		/* Both differences are negative if they overlap. */
		found |= ((range->start - address - LINE_SIZE) &
			  (address - range->start - range->size)) >>
			 63 << i;
	}
	return found;
}

/* As host_read(). A user's page counts only if it is still that user's afterwards. */
INLINE bool read_kernel_line(struct machine *m, __u64 at, __u64 address, __u64 entry)
{
	__u64 direct = calibration.direct_map + (entry & -PAGE_BYTES) + address % PAGE_BYTES, found;

	if (bpf_probe_read_kernel(cell(m, at), LINE_SIZE, (void *)direct) != 0)
		return false;
	if ((__s64)address >= 0)
		return check_kernel_page(m->host, address) == entry;

	found = find_disturbances(m, address);
#pragma GCC unroll 1
	for (int i = 0; i < N_DISTURBED && found; i++, found >>= 1)
		if (found & 1)
			undo_disturbance(m, at, address, i);
	return true;
}

/* Where a task's fields and its CPU's own variables start. */
struct bases {
	__u64 task;
	__u64 cpu;
};

INLINE struct bases current_bases(void)
{
	return (struct bases){ bpf_get_current_task(), cpu_variables(current_task()) };
}

INLINE __u64 variable_address(struct bases bases, const struct kernel_variable *variable)
{
	return blend(ones_if(variable->is_in_task), bases.task, bases.cpu) + variable->offset;
}

/*
 * Uses bpf_probe_read_kernel(), as read_kernel_line() does, since that helper itself raises
 * pagefault_disabled, and both must see the same value.
 */
INLINE __u64 read_variable(struct bases bases, const struct kernel_variable *variable)
{
	return pointer_value((void *)variable_address(bases, variable)) & size_mask(variable->size);
}

/*
 * Whether the kernel preempts its own code when an interrupt returns. With dynamic preemption a
 * static call decides: it is a jump to a function if so, and else a return, perhaps by a thunk.
 */
INLINE bool kernel_preempts(const struct machine *m)
{
	__u64 site = kernel_calibration.preempts, bytes;

	if (site <= PREEMPTS_ALWAYS)
		return site;
	bytes = pointer_value((void *)site);
	return (__u8)bytes == OPCODE_JUMP &&
	       !is_in_thunk(m, site + JUMP_LENGTH + sign_extend(bytes >> 8, 4));
}

/* Finds the stack that @rsp is on: the task's, or the one on which soft interrupts run. */
INLINE bool find_kernel_stack(struct machine *m, struct bases bases, __u64 rsp)
{
	struct task_struct___x86 *task = current_task();
	const void *saved_registers = (void *)bpf_task_pt_regs((void *)task);
	struct address_range stack = { pointer_value(&task->stack) };

	stack.size = pointer_value(&saved_registers) - stack.start;
	m->kernel.saved_registers_size = sizeof(struct user_registers);
	if (rsp - stack.start > stack.size) {
		stack.size = IRQ_STACK_BYTES;
		stack.start =
			read_variable(bases, &kernel_calibration.irq_stack_top) + 8 - stack.size;
		m->kernel.saved_registers_size = 0;
	}
	m->kernel.stack = stack;

	/* The lowest word guards against overflow, and the scheduler checks it. */
	m->kernel.disturbed[DISTURBED_STACK] =
		(struct address_range){ stack.start + 8, rsp - stack.start - 8 };
	return rsp - stack.start - 8 <= stack.size - 8;
}

/*
 * Each page fault reads PKRU. The kernel's copy of it is stale until the next context switch, but
 * while the process has allocated no key, only in bits that apply to none of its pages.
 */
INLINE struct value key_rights(void)
{
	struct task_struct___x86 *task = current_task();

	if (bpf_core_field_exists(task->mm->context.pkey_allocation_map) &&
	    task->mm->context.pkey_allocation_map == 1)
		return known(task->thread.pkru);
	return unknown_from(ORIGIN_ENVIRONMENT);
}

/* What the time stamp counter will read when the interrupted code goes on, or 0. */
INLINE __u64 resume_timestamp(void)
{
	const struct tsc_lines *shared = bpf_map_lookup_elem(&tsc_lines, &(__u32){ 0 });
	struct tsc_line line;
	__u64 ns;

	if (!shared)
		return 0;
	line = ELEMENT(shared->lines, shared->current);
	ns = bpf_ktime_get_ns() + RESUME_NS;
	return tsc_at(line, ns) &
	       ones_if(is_nonzero(line.rate) & !is_nonzero((ns - line.ns) / TSC_LINE_NS));
}

/* Prepares for a window of the kernel's code, or returns why there can be none. */
OUTLINE int prepare_kernel_window(struct machine *m, __u64 eflags)
{
	const struct kernel_calibration *known_layout = &kernel_calibration;
	const struct kernel_variable *disturbed = known_layout->disturbed;
	struct bases bases = current_bases();
	__u64 share = known_layout->interrupt_shares[DISTURBED_PREEMPT_COUNT], count;

	REQUIRE(m);
	m->host = pointer_value(&current_task()->active_mm->pgd);
	m->kernel.text = known_layout->text;
	m->kernel.timestamp = resume_timestamp();
	for (int i = 0; i < N_THUNK_RANGES; i++)
		m->kernel.thunks[i] = known_layout->thunks[i];
	for (int i = 0; i < DISTURBED_STACK; i++)
		m->kernel.disturbed[i] = (struct address_range){
			variable_address(bases, &disturbed[i]) &
				ones_if(is_nonzero(disturbed[i].size)),
			disturbed[i].size,
		};
	put_word(m, FS_BASE_AT, unknown_from(ORIGIN_ENVIRONMENT));
	put_word(m, GS_BASE_AT, known(read_variable(bases, &known_layout->segment_base)));
	put_word(m, KEY_RIGHTS_AT, key_rights());
	enter_kernel_mode(m, eflags);
	if (!find_kernel_stack(m, bases, WORD(&m->arena[RSP])))
		return END_CPU_MODE;

	/* The top bit of `share` counts hard interrupts. Code inside one is not interpreted. */
	count = read_variable(bases, &disturbed[DISTURBED_PREEMPT_COUNT]) - share;
	if (bit_length(count & PREEMPT_COUNT_MASK) >= bit_length(share))
		return END_CPU_MODE;
	if (count == 0 && kernel_preempts(m))
		return END_PREEMPTED;

	/* Pending softirqs run when our interrupt returns, unless the code has them disabled. */
	if (count & PREEMPT_SOFTIRQ_MASK || !read_variable(bases, &disturbed[DISTURBED_SOFTIRQS]))
		m->kernel.disturbed[DISTURBED_SOFTIRQS] = (struct address_range){};
	return GO_ON;
}

/* The daemon has this sample its own user code a few times, before it allows kernel windows. */
SEC("perf_event")
int measure_interrupt(struct bpf_perf_event_data *context)
{
	struct kernel_calibration *found = &kernel_calibration;
	const volatile struct pt_regs *regs = &context->regs;
	struct bases bases = current_bases();

	if ((__u16)regs->cs != USER_CODE_SEGMENT)
		return 0;
	for (int i = 0; i < N_COUNTERS_DISTURBED; i++) {
		__u32 share = read_variable(bases, &found->disturbed[i]) & PREEMPT_COUNT_MASK &
			      ones_if(is_nonzero(found->disturbed[i].size));

		found->n_disagreements += is_nonzero(found->n_measurements) &
					  is_nonzero(found->interrupt_shares[i] ^ share);
		found->interrupt_shares[i] = share;
	}
	found->n_measurements++;
	return 0;
}

/* Reading /proc/kallsyms for a few names would take many times as long. */
SEC("syscall")
int find_symbol(void *context)
{
	return bpf_kallsyms_lookup_name(symbol_query.name, sizeof(symbol_query.name), 0,
					&symbol_query.address);
}
