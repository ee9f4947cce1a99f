/* What the daemon and the sampling programs tell each other outside the rings. */
#pragma once

#include <linux/types.h>

/* These follow an EVENT_TAG() in an event's `sig_data`, and say what the event is for. */

/* A recording's event in a thread. Its copies mark the tasks that belong to the recording. */
#define ROLE_IN_THREAD (1ULL << 32)

/* A recording's event on a CPU, which samples the marked tasks in place of their own events. */
#define ROLE_FOR_MARKED_TASKS (1ULL << 33)

/* An always-on event that looks out for other tools that want the branch recorder. */
#define ROLE_WATCHES_RECORDER (1ULL << 34)

/* Set in every perfd's events, so that one perfd does not count another's as a rival tool's. */
#define ROLE_OF_PERFD (0x7064ULL << 48)
#define ROLE_OF_PERFD_MASK (0xffffULL << 48)

/*
 * A flag of struct task_stamp. An exiting task loses its events, and so its ROLE_IN_THREAD mark,
 * before its memory is freed. A ROLE_FOR_MARKED_TASKS event samples all exiting tasks, and the
 * daemon keeps those of the recording.
 */
#define STAMP_EXITING (1U << 31)

/* What one CPU's samples have seen of the branch recorder. It fills a cache line. */
struct recorder_watch {
	__u64 n_rivals; /* Samples that met another tool's event, or its filter. */
	/* Branch stacks dropped because that tool's filter applied to them. */
	__u64 n_discarded_stacks;
	__u64 context; /* For BPF: the CPU's perf_event_context for hardware events. */
	__u64 padding[5];
};
