/* Gives a sample from a perf.data its call stacks, and its thread's name. */
#pragma once

#include "base/set.h"
#include "source/perf_data/perf_events.h"
#include "source/sideband.h"

/* What the sample points to afterwards. */
struct file_stacks {
	uint64_t addresses[UINT16_MAX / sizeof(uint64_t)];
	struct user_stack user_stack;
	struct stack_piece piece;
	struct set threads;
};

void file_stacks_deinit(struct file_stacks *stacks);

/* Sets @sample's thread and call stacks. Only a copy of an x86-64 stack can be unwound. */
void file_stacks_fill(struct file_stacks *stacks, struct file_sample *decoded, bool is_x86_64,
		      struct sample *sample);

void file_stacks_take_thread(struct file_stacks *stacks, const struct thread_event *event);
