/*
 * The processes of a tap: gives each of their threads an event, and follows their forks.
 *
 * A task is sampled if it has one of the events, which the kernel copies at a fork. `members` lags
 * behind that by a batch. It serves to see where the family runs and how many tasks it makes, and
 * to recognize its exiting tasks, which have lost their events.
 */
#pragma once

#include "source/tap/control.h"
#include "source/live/program.h"

struct pids {
	pid_t *items;
	size_t n;
	size_t capacity;
};

struct family {
	struct pids founders; /* The processes whose threads were given events. */
	uint8_t *members;     /* A bit for each pid. */
	struct event_set events;
};

/* Opens disabled events. Returns -ESRCH or -E2BIG as tap_new() does. */
int family_attach(struct family *family, const struct tap_settings *settings,
		  const struct program *program, struct attachment attachment);
void family_deinit(struct family *family);

bool family_has(const struct family *family, pid_t pid);

/* For a new thread, @parent is @pid. Returns whether the new task belongs to the family. */
bool family_take_fork(struct family *family, pid_t pid, pid_t parent);
