/*
 * The reader's tasks on a process's region memory. That is only ever read with pread(), never
 * mapped, so that nothing its process does to it can fault; and it may be swapped out, so the
 * daemon does not read it at all.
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

/* READER_OPEN_REGIONS: replies with the memory, if it is a sealed memfd of no great size. */
int region_memory_open_task(struct reader_call *call);

/* READER_READ_REGIONS: replies with a merged image of the request's memory, or opens that first. */
int region_memory_read_task(struct reader_call *call);
