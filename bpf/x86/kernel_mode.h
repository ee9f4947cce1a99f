/*
 * What the kernel's code needs beyond a program's: the instructions on the system flags, a watch on
 * the stack pointer, and thunks. kernel_memory.h has the rest, which compiles only for BPF.
 *
 * To steer speculation, a kernel may replace each return and each indirect branch by a direct
 * branch to a thunk, which gets to the same place by calls and returns of its own. A thunk is
 * interpreted as it stands, and then its branches are replaced by the one that it stands for.
 */
#pragma once

#include "basic.h"

#define EFLAGS_OVERFLOW_BIT 11
#define EFLAGS_INTERRUPTS (1 << 9)
#define EFLAGS_ALIGNMENT_CHECK (1 << 18)

/* Trap, interrupts, I/O level, nested task, alignment check, and the CPUID bit. */
#define EFLAGS_SYSTEM 0x247300

#define LONE_JUMP_LENGTH_MAX 3

INLINE bool is_within(struct address_range range, __u64 address)
{
	return address - range.start < range.size;
}

INLINE bool is_in_thunk(const struct machine *m, __u64 address)
{
	return is_within(m->kernel.thunks[0], address) || is_within(m->kernel.thunks[1], address);
}

/* After machine_reset(). The caller has set `kernel.stack`, `kernel.text` and `kernel.thunks`. */
INLINE void enter_kernel_mode(struct machine *m, __u64 eflags)
{
	m->code_half = ~0ULL;
	m->kernel.system_flags = eflags & EFLAGS_SYSTEM;
	m->kernel.is_in_thunk = is_in_thunk(m, m->ip);
	m->kernel.n_before_thunk = 0;
}

/*
 * What PUSHF pushes. The lowest byte is unknown, since it holds the adjust flag. The next has the
 * interrupt flag, which the kernel goes on to test, and the overflow flag. An overflow flag that is
 * merely undefined is taken as known, since no code can depend on it.
 */
INLINE struct value saved_flags(const struct machine *m)
{
	struct value overflow = get_flag(m, FLAG_OVERFLOW);

	return (struct value){ m->kernel.system_flags | m->backward << EFLAGS_DIRECTION_BIT |
				       overflow.bits << EFLAGS_OVERFLOW_BIT,
			       ORIGIN_OPAQUE | (overflow.unknown & ~ORIGIN_UNDEFINED) << 8 };
}

/* RDTSC. The counter advances by a tick for each instruction of the window. */
INLINE struct value read_timestamp(const struct machine *m)
{
	if (!(m->code_half & m->kernel.timestamp))
		return unknown_from(ORIGIN_ENVIRONMENT);
	return known(m->kernel.timestamp - m->budget);
}

INLINE int pop_flags(struct machine *m)
{
	int end = pop(m, RSP, SINK_AT);
	struct value flags = get(m, SINK_AT, 4);

	if (end)
		return end;
	if (flags.unknown >> 8)
		return end_unknown(m, END_UNKNOWN_OPERAND, flags.unknown);
	m->kernel.system_flags = flags.bits & EFLAGS_SYSTEM;
	m->backward = flags.bits >> EFLAGS_DIRECTION_BIT & 1;
	set_flags(m, ALL_FLAGS, flags_from_eflags(flags.bits), flags.unknown);
	return GO_ON;
}

/* CLI, STI, CLAC, STAC and POPF. */
INLINE int execute_system_flags(struct machine *m, const struct instruction *in)
{
	__u64 variant = in->form.variant;
	__u64 flag = variant & SYSTEM_FLAG_USER_ACCESS ? EFLAGS_ALIGNMENT_CHECK : EFLAGS_INTERRUPTS;

	if (!m->code_half)
		return END_UNSUPPORTED;
	if (variant == SYSTEM_FLAGS_POP)
		return pop_flags(m);
	m->kernel.system_flags =
		blend(flag, ones_if(variant & SYSTEM_FLAG_SET), m->kernel.system_flags);
	return GO_ON;
}

/*
 * Control has left a thunk, which was entered by the last of @n_before branches, and stands for a
 * branch of that @type. If the window began in it, the branch was under way before the sample.
 */
INLINE void fold_thunk(struct machine *m, __u64 n_before, __u64 type)
{
	struct branch *entry = &ELEMENT(m->branches, n_before - 1);
	__u64 entry_type = BRANCH_TYPE(entry->flags);

	m->n_branches = n_before;
	if (n_before == 0)
		return;
	if (entry_type == BRANCH_CALL && type == BRANCH_IND) {
		type = BRANCH_IND_CALL;
	} else if (entry_type != BRANCH_UNCOND) {
		ELEMENT(m->branches, m->n_branches++) =
			(struct branch){ entry->to, m->ip, type << BRANCH_TYPE_SHIFT };
		return;
	}
	entry->to = m->ip;
	entry->flags ^= (entry_type ^ type) << BRANCH_TYPE_SHIFT;
}

/*
 * Against Indirect Target Selection, the kernel makes thunks at run time, in pages of their own.
 * Each is one jump through a register. Tells whether @entry may be the branch to one.
 */
INLINE bool may_enter_lone_jump(const struct machine *m, const struct branch *entry)
{
	__u64 type = BRANCH_TYPE(entry->flags);

	return m->kernel.thunks[0].size && !is_within(m->kernel.text, entry->to) &&
	       (entry->from ^ entry->to) >= PAGE_BYTES &&
	       (type == BRANCH_CALL || type == BRANCH_UNCOND);
}

/* @in is the indirect jump that has just been recorded. */
INLINE void fold_lone_jump(struct machine *m, const struct instruction *in)
{
	__u64 n_before = m->n_branches - 1;
	const struct branch *entry = &ELEMENT(m->branches, n_before - 1);

	if (in->form.memory_size)
		return;
	if (n_before == 0 ? in->address == m->record.ip && !is_within(m->kernel.text, in->address)
			  : entry->to == in->address && may_enter_lone_jump(m, entry))
		fold_thunk(m, n_before, BRANCH_IND);
}

OUTLINE int follow_thunks(struct machine *m, const struct instruction *in)
{
	__u64 rsp;
	bool was_in_thunk;

	REQUIRE(m && in);
	rsp = WORD(&m->arena[RSP]);
	was_in_thunk = m->kernel.is_in_thunk;
	m->kernel.is_in_thunk = is_in_thunk(m, m->ip);
	if (m->kernel.is_in_thunk && !was_in_thunk) {
		m->kernel.n_before_thunk = m->n_branches;
		m->kernel.rsp_before_thunk = rsp;
	} else if (was_in_thunk && !m->kernel.is_in_thunk) {
		fold_thunk(m, m->kernel.n_before_thunk,
			   rsp > m->kernel.rsp_before_thunk ? BRANCH_RET : BRANCH_IND);
	} else if (!was_in_thunk) {
		fold_lone_jump(m, in);
	}
	return GO_ON;
}

/* Above the kernel's frames lie the registers of user mode, which only the return to it pops. */
INLINE int finish_kernel_step(struct machine *m, const struct instruction *in)
{
	struct value rsp = get_word(m, RSP);
	__u64 height = rsp.bits - m->kernel.stack.start;

	if (UNLIKELY(height > m->kernel.stack.size && !rsp.unknown))
		return height - m->kernel.stack.size <= m->kernel.saved_registers_size
			       ? END_SYSCALL
			       : END_STACK_SWITCH;
	if (UNLIKELY(is_in_thunk(m, m->ip) != m->kernel.is_in_thunk ||
		     (in->form.operation == OP_JUMP && in->form.variant == BRANCH_IND)))
		follow_thunks(m, in);
	return GO_ON;
}

/*
 * A branch that is still inside its thunk has no target yet, and is left out. So is one that may
 * have reached a lone jump. `returned` is cleared, as it serves only to unwind user stacks.
 */
OUTLINE int finish_kernel_window(struct machine *m)
{
	const struct branch *last;

	REQUIRE(m);
	last = &ELEMENT(m->branches, m->n_branches - 1);
	if (m->kernel.is_in_thunk)
		m->n_branches = m->kernel.n_before_thunk - is_nonzero(m->kernel.n_before_thunk);
	else if (m->n_branches && m->ip - last->to <= LONE_JUMP_LENGTH_MAX &&
		 may_enter_lone_jump(m, last))
		m->n_branches--;
	m->record.returned = (struct window_return){};
	return GO_ON;
}
