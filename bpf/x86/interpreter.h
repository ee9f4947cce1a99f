/*
 * Runs a window: interprets a thread's next instructions, and records the branches among them.
 *
 * The problem. Most virtual machines, and many CPUs, record no branches. But while a sample
 * interrupts a thread, its registers and memory say what it will do next.
 *
 * The data. struct machine (machine.h) holds the window's state. Registers and copied memory lie in
 * the arena (arena.h), where a shadow marks each byte whose value is unknown. decode.h turns bytes
 * into forms (form.h), and the other headers each execute a group of operations.
 *
 * The invariants.
 *  - Nothing is guessed. A branch or an address that depends on an unknown value ends the window.
 *  - The thread is never changed: stores go to the arena's copy.
 *  - No byte is read before its page has been checked.
 *
 * Single-stepping the thread would need no interpreter, but costs a trap for each instruction.
 *
 * This is compiled both for BPF and natively, where tests compare it with the CPU. The file that
 * includes it defines host_page() and host_read(); see window/memory.h.
 */
#pragma once

#include "arithmetic.h"
#include "basic.h"
#include "bits.h"
#include "decode.h"
#include "kernel_mode.h"
#include "mask.h"
#include "repeated.h"
#include "shift.h"
#include "system.h"
#include "transfer.h"
#include "vector.h"

/* A turn of bpf_loop() costs as much as an instruction, but the verifier checks each step of it. */
#define STEPS_PER_TURN 32

/* Starts a window. The caller then sets the general registers and the segment bases. */
INLINE void machine_reset(struct machine *m, __u64 ip, __u64 eflags)
{
	memory_reset(m);
	m->ip = ip;
	m->code_half = 0;
	m->n_branches = 0;
	m->n_calls = 0;
	m->n_decoded = 0;
	m->live_vectors = 0;
	m->backward = eflags >> EFLAGS_DIRECTION_BIT & 1;
	m->moves_segment_base = false;
	m->end_origin = 0;
	set_flags(m, ALL_FLAGS, flags_from_eflags(eflags), 0);
	put_word(m, ONE_AT, known(1));
	for (int i = 0; i < 8; i++)
		put_word(m, MASK_AT(i), unknown_from(ORIGIN_HIDDEN_REGISTER));
}

/* Points the operands that are in memory at their bytes in the arena. */
INLINE int locate_operand(struct machine *m, struct instruction *in)
{
	struct value address = operand_address(m, in);
	__u64 at;

	/* Even a load ends the window here, since it might fault. */
	if (UNLIKELY(address.unknown))
		return end_unknown(m, END_UNKNOWN_ADDRESS, address.unknown);
	m->operand_address = address.bits;
	at = locate(m, address.bits, in->form.memory_size, bounded(in->form.access, 1));
	if (UNLIKELY(!at))
		return m->end;
	ELEMENT(in->at, in->form.memory_operands[0]) = at;
	ELEMENT(in->at, in->form.memory_operands[1]) = at;
	return GO_ON;
}

INLINE int execute_family(struct machine *m, struct instruction *in, __u64 operation)
{
	if (operation < OP_INCREMENT)
		return execute_shift(m, in);
	if (operation >= OP_OPAQUE)
		return execute_vector(m, in);
	if (operation < OP_MOVE_IF)
		return execute_arithmetic(m, in);
	if (operation < OP_BIT_TEST)
		return execute_data_transfer(m, in);
	if (operation == OP_BIT_TEST)
		return execute_bit_test(m, in);
	if (operation < OP_COPY_STRING)
		return execute_bits(m, in);
	if (operation < OP_LOOP)
		return execute_string(m, in);
	if (operation < OP_MASK_LOGIC)
		return execute_system(m, in);
	return execute_mask(m, in);
}

/* BPF has no jump tables, so the most common operations are tested first. */
INLINE int execute(struct machine *m, struct instruction *in)
{
	__u64 operation = in->form.operation;

	if (operation == OP_MOVE)
		return execute_move(m, in);
	OPAQUE(operation);
	if (operation == OP_ADD)
		return execute_add(m, in);
	OPAQUE(operation);
	if (operation == OP_JUMP_IF)
		return branch_if(m, in, test_condition(m, in->form.variant));
	OPAQUE(operation);

	switch (operation) {
	case OP_AND:
		return execute_logic(m, in, OP_AND);
	case OP_LOAD_ADDRESS:
		return execute_load_address(m, in);
	case OP_PUSH:
		return push(m, get_word(m, in->at[B]));
	case OP_POP:
		return execute_pop(m, in);
	case OP_XOR:
		return execute_logic(m, in, OP_XOR);
	case OP_OR:
		return execute_logic(m, in, OP_OR);
	case OP_MOVE_SIGNED:
		return execute_move_signed(m, in);
	case OP_JUMP:
		return execute_transfer(m, in, OP_JUMP);
	case OP_CALL:
		return execute_transfer(m, in, OP_CALL);
	case OP_RETURN:
		return execute_transfer(m, in, OP_RETURN);
	case OP_NOP:
		return GO_ON;
	default:
		return execute_family(m, in, operation);
	}
}

/* Runs one instruction. If that ends the window, it may have been left half done. */
INLINE int step(struct machine *m)
{
	__u16 *hint = &ELEMENT(m->decoded_hints, m->ip);
	struct instruction *in = &ELEMENT(m->decoded, *hint);
	int end;

	if (*hint >= m->n_decoded || in->address != m->ip) {
		*hint = m->n_decoded;
		in = &ELEMENT(m->decoded, m->n_decoded++);
		end = decode(m, in);
		if (UNLIKELY(end))
			return end;
	}
	FORGET();

	m->ip += in->length;
	WORD(&m->arena[IMMEDIATE_AT]) = in->immediate;
	if (in->form.memory_size) {
		end = locate_operand(m, in);
		if (UNLIKELY(end))
			return end;
	}
	FORGET();

	end = execute(m, in);
	if (UNLIKELY(end))
		return end;
	FORGET();
	if (UNLIKELY(m->pending_store.size))
		finish_store(m);
	return UNLIKELY(m->code_half) ? finish_kernel_step(m, in) : GO_ON;
}

/* Returns true once the window has ended. */
OUTLINE int run_steps(struct machine *m)
{
	REQUIRE(m);
#pragma GCC unroll 1
	for (int i = 0; i < STEPS_PER_TURN; i++) {
		int end = step(m);

		if (UNLIKELY(end || !--m->budget)) {
			m->end = end;
			return true;
		}
	}
	return false;
}

static long run_turn(__u32 turn, struct loop *loop)
{
	return bounded(run_steps(loop->m), 1);
}

/* Runs 1 to WINDOW_INSTRUCTIONS_MAX instructions, and notes the outcome in `record`. */
INLINE void run_window(struct machine *m, __u32 budget)
{
	m->budget = budget;
	REPEAT(WINDOW_INSTRUCTIONS_MAX / STEPS_PER_TURN, run_turn, m);
	if (m->code_half)
		finish_kernel_window(m);
	m->record.n_instructions = budget - m->budget;
	m->record.n_branches = m->n_branches;
	m->record.window_end = m->end;
}
