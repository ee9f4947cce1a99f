/* What /proc says about a process. */
#pragma once

#include "reader/reader.h"
#include "source/sink.h"

struct procfs_status {
	struct task_stamp stamp; /* Without start time, cgroup and mount namespace. */
	pid_t tgid;
	pid_t parent;
};

/* Unlike the other files here, /proc/PID/status waits for none of the process's locks. */
int procfs_read_status(pid_t pid, struct procfs_status *ret);

/* Whether every thread of @pid has exited. False if that cannot be told now. */
bool procfs_has_exited(pid_t pid);

/* Parses a line of /proc/PID/maps. The event's path points into @line. */
bool procfs_parse_any_mapping(char *line, struct mapping_event *ret);

/* The same, for an executable one only. */
bool procfs_parse_mapping(char *line, struct mapping_event *ret);

/*
 * The payload of READER_SCAN_PROCESS. The reply's file has the executable lines of the maps, with
 * moved text (moved_text.h) listed under its file.
 */
struct procfs_scan {
	pid_t pid;
	pid_t tid; /* A thread that is alive, for when the leader is not. */
	struct procfs_status status;
	uint64_t start_time_ns; /* On CLOCK_BOOTTIME, rounded down to a clock tick. */
	char exe[PATH_MAX];
};

int procfs_scan_task(struct reader_call *call);

/* Calls @visit with each line of @fd, which it does not close, until that returns non-zero. */
int procfs_for_each_line(int fd, int (*visit)(char *line, void *context), void *context);
