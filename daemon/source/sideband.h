/* Decodes perf's records of mappings and tasks, from a ring or from a file. They are untrusted. */
#pragma once

#include <linux/perf_event.h>

#include "source/sink.h"

/* A thread other than a process's first has been made by `parent`, or has been renamed. */
struct thread_event {
	pid_t tid;
	pid_t parent;
	const char *name; /* NULL if it is new. */
};

struct sideband {
	enum {
		SIDEBAND_NONE, /* Another kind of record, or a mapping of data. */
		SIDEBAND_MAPPING,
		SIDEBAND_TASK,
		SIDEBAND_THREAD, /* Not for the sink: a sample says what its thread is called. */
		SIDEBAND_KERNEL_CODE,
	} kind;
	pid_t pid;
	union {
		struct mapping_event mapping;
		struct task_event task;
		struct thread_event thread;
		struct kernel_code_event kernel_code;
	};
};

/* Returns 0 or -EBADMSG. The strings in @ret point into @record, which must be 8-byte aligned. */
int sideband_decode(const struct perf_event_header *record, uint64_t time_ns, struct sideband *ret);

void sideband_deliver(const struct sideband *event, const struct sink *sink);

/* How many records a PERF_RECORD_LOST or PERF_RECORD_LOST_SAMPLES stands for. */
uint64_t sideband_lost_count(const struct perf_event_header *record);
