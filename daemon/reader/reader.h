/*
 * The inside of a reader process. It keeps the daemon's capabilities in order to open files, and
 * leaves whatever is in them to a sandboxed child.
 */
#pragma once

#include "reader/message.h"

typedef int (*parser_fn)(const int inputs[2], int output, void *state);

/* A sandboxed child, which parses one input after another. */
struct sandbox {
	pid_t pid; /* 0 if there is none. */
	int socket;
	int output;
	parser_fn parse;
	uid_t uid; /* Whose files it has seen. */
	uint64_t used_ns;
};

struct reader_call {
	struct sandbox *kept; /* From an earlier call. */
	void *payload;	      /* The request, to be overwritten with the reply. */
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
int reader_sandbox(struct reader_call *call, const int inputs[2], parser_fn parse, void *state,
		   size_t state_size);

/*
 * The same for a small input that @uid adds to all the time, where a fork would be most of the
 * cost. The child is kept for a few seconds, and only ever sees that user's files.
 */
int reader_sandbox_kept(struct reader_call *call, uid_t uid, int input, parser_fn parse,
			void *state, size_t state_size);

void sandbox_stop(struct sandbox *sandbox);
