/*
 * The inside of a reader process. It keeps the daemon's capabilities in order to open files, and
 * leaves parsing them to a sandboxed child.
 */
#pragma once

#include "reader/message.h"

typedef int (*parser_fn)(const int inputs[2], int output, void *state);

/* A sandboxed child, which parses one input after another. */
struct sandbox {
	pid_t pid; /* 0 if there is none. */
	int socket;
	int output;
	uint64_t origin; /* Of the files that it has seen. */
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

/* A file's origin: its uid and its file system. Files of one origin may share a sandbox. */
static inline uint64_t origin_make(uid_t uid, dev_t device)
{
	return (uint64_t)uid << 32 | (uint32_t)(device ^ device >> 32);
}

static inline uid_t origin_owner(uint64_t origin)
{
	return origin >> 32;
}

/*
 * Runs @parse in a child that has no capabilities, can open nothing, and holds only @inputs (where
 * -1 is none) and @output, an empty memory file that becomes the call's reply_fd. Afterwards @state
 * is as the child left it, and as untrusted as its input. Returns what @parse did, or -EBADMSG if
 * the child died.
 */
int reader_sandbox(struct reader_call *call, const int inputs[2], parser_fn parse, void *state,
		   size_t state_size);

/*
 * The same, but the child is kept for a few seconds, as a fork costs more than most parses. It only
 * ever sees inputs of one @origin, so a hostile file cannot falsify the names in another's.
 */
int reader_sandbox_kept(struct reader_call *call, uint64_t origin, const int inputs[2],
			parser_fn parse, void *state, size_t state_size);

void sandbox_stop(struct sandbox *sandbox);
