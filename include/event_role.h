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

/* In every event of every perfd, so that none takes another's for a rival. */
#define ROLE_OF_PERFD (0x7064ULL << 48)
#define ROLE_OF_PERFD_MASK (0xffffULL << 48)

/*
 * In a task_stamp. An exiting task loses its events, and so its mark, before its memory is freed.
 * A ROLE_FOR_MARKED_TASKS event samples all such tasks, and the daemon sorts them out.
 */
#define STAMP_EXITING (1U << 31)

/* What one CPU's samples have seen of the branch recorder. It fills a cache line. */
struct recorder_watch {
	__u64 n_rivals;		  /* Samples that met another tool's event, or its filter. */
	__u64 n_discarded_stacks; /* Those that the other tool's filter had been through. */
	__u64 context;		  /* For BPF: the CPU's perf_event_context for hardware events. */
	__u64 padding[5];
};
