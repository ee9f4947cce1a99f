/*
 * The reader's tasks on the memfd that holds a process's regions. It is read with pread() and never
 * mapped, so nothing that the process does to it can cause a fault. Its pages may be swapped out,
 * so the daemon, which must not block, leaves the reading to a reader.
 */
#pragma once

#include "reader/reader.h"

/* The payload of both tasks. */
struct region_memory {
	pid_t pid;
	uint64_t start, end; /* Of its beacon. */
	uint64_t inode;
	uid_t creator; /* In the reply. */
};

/* READER_OPEN_REGIONS: replies with the memfd, if it is sealed and within IMAGE_MAX_BYTES. */
int region_memory_open_task(struct reader_call *call);

/*
 * READER_READ_REGIONS: replies with the merged image of the request's memfd. If the request has no
 * descriptor, it opens the memfd first.
 */
int region_memory_read_task(struct reader_call *call);
