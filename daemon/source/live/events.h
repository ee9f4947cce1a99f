/* Opening perf events, and holding many of them. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "util.h"

/* What an event watches. With PERF_FLAG_PID_CGROUP in `flags`, `pid` is a cgroup's descriptor. */
struct event_target {
	pid_t pid;
	int cpu;
	unsigned long flags;
};

#define TARGET_CPU(number) ((struct event_target){ .pid = -1, .cpu = (number) })
#define TARGET_THREAD(tid) ((struct event_target){ .pid = (tid), .cpu = -1 })

/* Returns a close-on-exec descriptor, or a negative errno. */
int event_open(const struct perf_event_attr *attr, struct event_target target);

/* A disabled event whose records carry the pid, the tid and a time on CLOCK_MONOTONIC. */
struct perf_event_attr event_attr(uint32_t type, uint64_t config);

/* What an event with EVENT_READ_FORMAT gives. One that shares runs less than it is enabled. */
struct event_reading {
	uint64_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

#define EVENT_READ_FORMAT (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* Interrupts the CPU on which the event is running. Gives zeroes if it fails. */
struct event_reading event_read(int fd);

/* Whether other events have kept it off the PMU for over a tenth of the time between. */
static inline bool event_was_displaced(struct event_reading before, struct event_reading after)
{
	return (after.running_ns - before.running_ns) * 10 <
	       (after.enabled_ns - before.enabled_ns) * 9;
}

struct event_set {
	int *fds;
	size_t n;
	size_t capacity;
};

/* Takes @fd over, even on failure. */
int event_set_add(struct event_set *set, int fd);

/* Applies a PERF_EVENT_IOC_* request to all, and returns the first failure. */
int event_set_control(const struct event_set *set, unsigned long request, uintptr_t argument);

/* Starts a whole new period in each. What had passed of the old one yields no sample. */
int event_set_restart(const struct event_set *set, uint64_t period);

/* Closes all but the first @n. */
void event_set_truncate(struct event_set *set, size_t n);

/* Closes the events, and those that children inherited from them. The set can be used again. */
void event_set_deinit(struct event_set *set);
