/* What passes between the daemon and a reader process: one packet each way for each task. */
#pragma once

#include <sys/types.h>

#include "util.h"

#define READER_ARGUMENT "--reader"
#define READER_SOCKET_FD 3
#define READER_PAYLOAD_MAX 16384
#define READER_FDS_MAX 2

enum reader_task {
	READER_SCAN_PROCESS,
	READER_IDENTIFY_FILE,
	READER_LOAD_FILE,
	READER_PROBE_DEBUG_FILES,
	READER_LOAD_DEBUG_FILE,
	READER_DEMANGLE,
	READER_LOAD_KERNEL,
	READER_FOLLOW_MAPS,
	READER_LOAD_MAP,
	READER_OPEN_REGIONS,
	READER_READ_REGIONS,
	N_READER_TASKS,
};

struct reader_message {
	int64_t code; /* To the reader: the task. From it: the result. */
	uint64_t payload[READER_PAYLOAD_MAX / sizeof(uint64_t)];
};

/* The descriptors that have come with a message. The rest are -1. */
struct fds {
	int of[READER_FDS_MAX];
};

#define NO_FDS ((struct fds){ { -1, -1 } })

void fds_close(struct fds *fds);

/* Sends @size bytes of payload, and @fds up to the first that is -1. */
int reader_message_send(int socket, const struct reader_message *message, size_t size,
			const int fds[READER_FDS_MAX]);

/* Returns the payload's size, or -EPIPE at the end. */
ssize_t reader_message_receive(int socket, struct reader_message *message, struct fds *ret);
