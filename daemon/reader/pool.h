/*
 * The reader pool: runs jobs on other processes' files in helper processes, called readers.
 *
 * The problem. Such a file may lie on a FUSE or NFS mount that hangs, and its content is untrusted.
 *
 * The data. Jobs wait in three queues, by urgency. One reader normally does everything. While it is
 * stuck, others are started, so that a file system that hangs delays only the jobs that touch it.
 *
 * The invariants.
 *  - Each job that is submitted finishes once. A reader that misses its deadline is killed.
 *  - A user other than root holds at most READERS_PER_USER readers.
 *  - A reader only opens files. A sandboxed child of its own parses them (reader.h).
 *
 * Threads would be simpler, but one that is stuck in a file system cannot be killed alone.
 */
#pragma once

#include <systemd/sd-event.h>

#include "base/cap.h"
#include "reader/message.h"

struct job;

enum job_queue {
	JOB_URGENT,
	JOB_NORMAL,
	JOB_BACKGROUND,
	N_JOB_QUEUES,
};

struct job_type {
	enum reader_task task;
	unsigned int timeout_s;
	bool urgent;
	/* Takes megabytes, so it waits for a running large job, unless that seems stuck. */
	bool large;

	/*
	 * Fills in @request when a reader is free, and returns its size, or 0 if the job is no
	 * longer needed. @ret_fd, which stays the job's, goes with it if set.
	 */
	size_t (*prepare)(struct job *job, void *request, int *ret_fd);

	/*
	 * Called once for each submission, never from reader_pool_submit(). @result is the task's,
	 * or -ETIMEDOUT, -EPIPE after a crash, or -ECANCELED if the job was not needed or the pool
	 * is closing. @reply and @fd are only lent.
	 */
	void (*finish)(struct job *job, int result, const void *reply, int fd);
};

/* Embedded in a larger struct, which must live until finish() has been called. */
struct job {
	const struct job_type *type;
	pid_t pid; /* Whose files it touches. A process has one job of a kind running at most, */
	uid_t uid; /* and a user only some of the readers. */
	bool is_hurried; /* It is small, and its file may be gone in milliseconds. */
	bool active;
	uint8_t queue; /* N_JOB_QUEUES once it has started. */
	struct job *prev, *next;
};

/* A job that is about no one process. A user has one of a kind running at most. */
static inline struct job job_of_user(const struct job_type *type, uid_t uid)
{
	return (struct job){ type, -1 - (pid_t)(uid & INT32_MAX), uid == UID_UNKNOWN ? 0 : uid };
}

struct reader_counts {
	uint64_t n_requests;
	uint64_t n_crashes;
	uint64_t n_timeouts;
};

struct reader_pool;

int reader_pool_new(sd_event *event, struct cap *cap, struct reader_pool **ret);

/* Finishes every job with -ECANCELED. */
void reader_pool_free(struct reader_pool *pool);

void reader_pool_submit(struct reader_pool *pool, struct job *job);

/* Moves a job that has not started to another queue. */
void reader_pool_requeue(struct reader_pool *pool, struct job *job, enum job_queue queue);

bool reader_pool_is_idle(const struct reader_pool *pool);

/* After the event loop has ended: takes replies until no job of @type is left, or @until_ns. */
void reader_pool_await(struct reader_pool *pool, const struct job_type *type, uint64_t until_ns);

/* Reaps the readers that have been killed. Call it every few seconds. */
void reader_pool_tidy(struct reader_pool *pool);

const struct reader_counts *reader_pool_counts(const struct reader_pool *pool);
