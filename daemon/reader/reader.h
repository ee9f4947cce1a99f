/*
 * The inside of a reader process. It keeps the daemon's capabilities in order to open files, and
 * leaves whatever is in them to a sandboxed child.
 */
#pragma once

#include "reader/message.h"

struct reader_call {
	void *payload; /* The request, to be overwritten with the reply. */
	size_t reply_size;
	int request_fd; /* These two are -1 for none, and are closed after the call. */
	int reply_fd;
};

/* Returns the job's result. */
typedef int (*reader_task_fn)(struct reader_call *call);

/* Serves the daemon until it goes away. */
int reader_serve(const reader_task_fn tasks[N_READER_TASKS]);

/*
 * Runs @parse in a child that has no capabilities, can open nothing, and holds only @inputs (where
 * -1 is none) and @output, a new memory file that becomes the call's reply_fd. Afterwards @state is
 * as the child left it, and as untrusted as its input. Returns what @parse did, or -EBADMSG if the
 * child died.
 */
int reader_sandbox(struct reader_call *call, const int inputs[2],
		   int (*parse)(const int inputs[2], int output, void *state), void *state,
		   size_t state_size);
