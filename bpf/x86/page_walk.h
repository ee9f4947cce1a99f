/*
 * Walks x86-64 page tables, to refuse the pages that the thread could not use or that we must not
 * read. The walk never yields data: that comes from bpf_probe_read_user(), so a table that changes
 * under us cannot expose another process's page. BPF only.
 */
#pragma once

#include "calibration.h"
#include "task.h"
#include "window/page.h"
#include "window/window_end.h"
#include "window/word.h"

#define PTE_PRESENT (1ULL << 0)
#define PTE_WRITABLE (1ULL << 1)
#define PTE_USER (1ULL << 2)
#define PTE_UNCACHED (3ULL << 3) /* PWT and PCD. */
#define PTE_HUGE (1ULL << 7)
#define PTE_ADDRESS 0x000ffffffffff000ULL
#define PTE_KEY (15ULL << 59)
#define PTE_NO_EXECUTE (1ULL << 63)
#define PTE_ACCESS (PTE_PRESENT | PTE_WRITABLE | PTE_USER)

#define PAGE_SHIFT 12
#define LEVEL_BITS 9
#define HUGE_SHIFT (PAGE_SHIFT + LEVEL_BITS)
#define GIANT_SHIFT (HUGE_SHIFT + LEVEL_BITS)
#define GIB (1ULL << 30)
#define FOUR_LEVEL_KERNEL_START 0xffff800000000000ULL
#define FIRST_RAM (1ULL << 20) /* Below lie video memory and ROMs. */

const volatile struct machine_settings settings;
struct calibration calibration;

/* Any kernel type that starts with a 64-bit integer would do. */
struct timespec64 {
	__s64 tv_sec;
} __attribute__((preserve_access_index));

extern void *bpf_rdonly_cast(const void *pointer, __u32 type) __ksym __weak;

/* Gives 0 if the address is not mapped. A direct load is many times faster than the helper. */
INLINE __u64 read_kernel_word(__u64 address)
{
	__u64 word = 0;

	if (settings.has_direct_loads)
		return *(__u64 *)bpf_rdonly_cast((void *)address,
						 bpf_core_type_id_kernel(struct timespec64));
	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

INLINE __u64 physical_address(__u64 entry)
{
	return entry & PTE_ADDRESS & ~settings.encryption_bit;
}

INLINE bool is_ram(__u64 physical)
{
	for (int i = 0; i < N_RAM_HOLES; i++)
		if (physical - settings.ram_holes[i].start < settings.ram_holes[i].size)
			return false;
	return physical >= FIRST_RAM && physical < settings.ram_end;
}

/*
 * Returns the entry that maps @address, as if for a 4 KiB page and with only the rights that every
 * level grants, or 0. No-execute is the leaf's alone: page-table isolation sets it at the top.
 */
INLINE __u64 walk(__u64 table, __u64 address)
{
	__u64 rights = ~0ULL;

#pragma unroll
	for (__u64 shift = GIANT_SHIFT + 2 * LEVEL_BITS; shift >= PAGE_SHIFT; shift -= LEVEL_BITS) {
		__u64 within = (1ULL << shift) - PAGE_BYTES, entry;

		if (shift > GIANT_SHIFT + LEVEL_BITS && shift > calibration.top_shift)
			continue;
		entry = read_kernel_word(table + (address >> shift) % 512 * 8) & rights;
		if (!(entry & PTE_PRESENT))
			return 0;
		if (shift == PAGE_SHIFT || (shift <= GIANT_SHIFT && entry & PTE_HUGE))
			return blend(within, address, entry);
		if (physical_address(entry) - FIRST_RAM >= settings.ram_end - FIRST_RAM)
			return 0;
		rights = entry | ~PTE_ACCESS;
		table = calibration.direct_map + physical_address(entry);
	}
	return 0;
}

/* Of the user half of the address space: 47 or 56. */
INLINE __u64 user_address_bits(void)
{
	return calibration.top_shift + LEVEL_BITS - 1;
}

/* From an entry of the page tables to one that window/page.h describes. */
INLINE __u64 page_rights(__u64 entry)
{
	return physical_address(entry) | PAGE_READABLE |
	       is_nonzero(entry & PTE_WRITABLE) * PAGE_WRITABLE | (~entry >> 63) * PAGE_EXECUTABLE;
}

/* Returns the entry that window/page.h describes. */
INLINE __u64 check_user_page(__u64 table, __u64 address)
{
	__u64 entry;

	if (address >> user_address_bits())
		return END_ABSENT_PAGE;
	entry = walk(table, address);
	if (!entry)
		return END_ABSENT_PAGE;
	if (!(entry & PTE_USER) || entry & PTE_KEY)
		return END_PROTECTED_PAGE;
	if (entry & PTE_UNCACHED || !is_ram(physical_address(entry)))
		return END_DEVICE_MEMORY;
	return page_rights(entry);
}

/*
 * Where the running @task's CPU has its own variables. BPF could name them only on kernels that
 * list data in kallsyms. But every task points to its CPU's run queue, which is one of them.
 */
INLINE __u64 cpu_variables(struct task_struct___x86 *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return 0;
	return pointer_value(&task->se.cfs_rq->rq) - settings.run_queue_offset;
}

/* Our reads would trip a data watchpoint, whether it is the thread's own or the whole CPU's. */
INLINE bool has_watchpoint(struct task_struct___x86 *task)
{
	__u64 dr7, armed = 0;

	if (!bpf_core_field_exists(task->se.cfs_rq))
		return true;
	dr7 = read_kernel_word(cpu_variables(task) + settings.dr7_offset);
	for (int i = 0; i < 4; i++)
		armed |= (dr7 >> 2 * i & 3) * (dr7 >> (16 + 4 * i) & 3);
	return armed;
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
 * Tries candidate @i for the start of the direct map, which is on a GiB boundary. With the right
 * one, the top page table's address translates to itself. That can happen by chance with a wrong
 * one, so the daemon's word must be found too.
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
	struct task_struct___x86 *task = current_task();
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
