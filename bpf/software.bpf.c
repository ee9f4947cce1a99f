/*
 * The software source. When a sample interrupts 64-bit user code or the kernel, the thread stands
 * still, and x86/interpreter.h runs its next instructions to find the branches that it is about to
 * take.
 */
#include "stacks.h"
#include "x86/interpreter.h"
#include "x86/kernel_memory.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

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

INLINE __u64 host_page(struct machine *m, __u64 address)
{
	if (settings.kernel_branches && m->code_half)
		return check_kernel_page(m->host, address);
	return check_user_page(m->host, address);
}

INLINE bool host_read(struct machine *m, __u64 at, __u64 address, __u64 entry)
{
	if (settings.kernel_branches && m->code_half)
		return read_kernel_line(m, at, address, entry);
	return bpf_probe_read_user(cell(m, at), LINE_SIZE, (void *)address) == 0;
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
 * Between samples the interpreter's state and tables leave the CPU's caches, and it would miss on
 * them one line after another. These loads are independent, so their misses overlap.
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

INLINE void prepare_user_window(struct machine *m)
{
	struct task_struct___x86 *task = current_task();
	__u32 pid = task->tgid;
	__u64 stale = (is_nonzero(ELEMENT(segment_movers, pid) ^ pid) ^ 1) * ORIGIN_ENVIRONMENT;

	m->host = pointer_value(&task->mm->pgd);
	put_word(m, FS_BASE_AT, derived(task->thread.fsbase, stale));
	put_word(m, GS_BASE_AT, derived(task->thread.gsbase, stale));
}

/*
 * Adds the process to `segment_movers`. If it is new there, the window may have used a stale base,
 * and is discarded.
 */
INLINE void note_segment_mover(struct machine *m)
{
	__u32 pid = current_task()->tgid, *mover = &ELEMENT(segment_movers, pid);

	if (*mover != pid)
		m->record.n_instructions = m->record.n_branches = 0;
	*mover = pid;
}

/* Returns why the interrupted code cannot be interpreted, or GO_ON. */
INLINE int check_mode(__u64 segment, __u64 eflags)
{
	if (!(segment & 3) && !kernel_calibration.is_ready)
		return kernel_calibration.refusal ?: END_OFF_UNMEASURED_INTERRUPT;
	if (segment != KERNEL_CODE_SEGMENT &&
	    (segment != USER_CODE_SEGMENT || eflags & EFLAGS_ALIGNMENT_CHECK))
		return END_CPU_MODE;
	return has_watchpoint(current_task()) ? END_WATCHPOINT : GO_ON;
}

/* A recording reports its lost samples, so its windows are never left out instead. */
INLINE bool has_room(const struct sample_record *record)
{
	const struct ring_room *room = room_of(ring_of(record));

	return record->channel != 0 || (room && room->left > 0);
}

/* Leaves the outcome in `record`, whose `ip` and flags have been set. */
INLINE void interpret(struct machine *m, struct bpf_perf_event_data *context)
{
	/* Old kernels allow only whole words to be loaded from the registers. */
	const volatile struct pt_regs *regs = &context->regs;
	__u64 eflags = regs->eflags;

	m->record.window_end =
		has_room(&m->record) ? check_mode((__u16)regs->cs, eflags) : END_RING_FULL;
	if (m->record.window_end)
		return;
	warm_up(m);
	machine_reset(m, m->record.ip, eflags);
	load_registers(m, &context->regs);
	m->address_bits = user_address_bits();
	m->missing_features = settings.missing_features;
	if (settings.kernel_branches && m->record.flags & RECORD_KERNEL)
		m->record.window_end = prepare_kernel_window(m, eflags);
	else
		prepare_user_window(m);
	FORGET();
	if (m->record.window_end)
		return;

	run_window(m, EVENT_TAG_WINDOW(event_tag(context)) ?: settings.window_instructions);
	if (m->moves_segment_base && !m->code_half)
		note_segment_mover(m);
}

INLINE void send_window(struct bpf_perf_event_data *context, struct sample_record *record)
{
	struct ring_room *room = room_of(ring_of(record));
	__u64 size = record->n_branches;

	OPAQUE(size);
	size = smaller(size, WINDOW_INSTRUCTIONS_MAX) * sizeof(struct branch);
	if (sample_write(context, record, size) && room)
		__sync_fetch_and_add(&room->left, -size);
}

SEC("perf_event")
int sample_window(struct bpf_perf_event_data *context)
{
	const volatile struct pt_regs *regs = &context->regs;
	__u64 start_ns = bpf_ktime_get_ns();
	__u32 cpu = bpf_get_smp_processor_id();
	struct machine *m = bpf_map_lookup_elem(&machines, &cpu);
	bool in_kernel = !(regs->cs & 3);

	if (!m || !sample_begin(context, &m->record, start_ns))
		return 0;
	m->record.ip = regs->rip;
	m->record.flags = RECORD_WINDOW | (in_kernel ? RECORD_KERNEL : 0);
	if (!in_kernel || settings.kernel_branches)
		interpret(m, context);
	FORGET();
	send_stacks(context, &m->record);
	send_window(context, &m->record);
	return 0;
}
