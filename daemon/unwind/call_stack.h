/* The addresses of a call stack, innermost first. One that is too deep keeps both its ends. */
#pragma once

#include "profile/stack_end.h"
#include "util.h"

#define STACK_DEPTH_MAX 1024
#define STACK_OUTER_FRAMES 128

/*
 * A caller's address is that of the last byte of its call instruction, since the return address may
 * lie past the end of the function.
 */
struct call_stack {
	enum stack_end end;
	size_t n;
	size_t gap; /* Frames are missing before this index, unless it is 0. */
	uint64_t addresses[STACK_DEPTH_MAX];
};

static inline void call_stack_clear(struct call_stack *stack, enum stack_end end)
{
	stack->end = end;
	stack->n = stack->gap = 0;
}

/*
 * Drops middle frames, keeping the last @n_kept, and leaves room for STACK_OUTER_FRAMES more. `gap`
 * marks the place.
 */
static inline void call_stack_cut(struct call_stack *stack, size_t n_kept)
{
	stack->gap = MIN(stack->gap ?: stack->n, STACK_DEPTH_MAX - 2 * STACK_OUTER_FRAMES);
	memmove(&stack->addresses[stack->gap], &stack->addresses[stack->n - n_kept],
		n_kept * sizeof(uint64_t));
	stack->n = stack->gap + n_kept;
}

static inline void call_stack_add(struct call_stack *stack, uint64_t address)
{
	if (stack->n == STACK_DEPTH_MAX)
		call_stack_cut(stack, STACK_OUTER_FRAMES);
	stack->addresses[stack->n++] = address;
}
