/* What the owner of a recording may do with its tap. tap.h has the design. */
#pragma once

#include "util.h"

/* Sampling of one target through events of its own, whose samples carry @id and feed no other. */
struct tap_settings {
	uint32_t id;
	unsigned int frequency_hz;
	unsigned int window_instructions; /* Software only; 0 for always-on sampling's. */

	/* Processes, with all their threads and all that they start from now on. */
	const pid_t *pids;
	size_t n_pids;

	/* If set, also those of their running descendants for which it returns true. */
	bool (*takes_descendant)(void *context, pid_t pid);

	/* With pids and `cgroup_fd`: returns a cgroup's path on the heap, or NULL. */
	char *(*find_cgroup)(void *context, uint64_t id);
	void *context; /* For both. It must last as long as the tap. */

	/*
	 * Without pids, the cgroup to sample, with those below it. With pids, the root of the
	 * unified hierarchy, or -1.
	 */
	int cgroup_fd;
};

/* Each thread that runs when a tap starts takes a descriptor. */
#define TAP_THREADS_MAX 16384

struct tap;

void tap_free(struct tap *tap);
uint64_t tap_lost_samples(const struct tap *tap);

/* The rate that it got, and whether anything has ever held it below the one asked for. */
unsigned int tap_frequency_hz(const struct tap *tap);
bool tap_throttled(const struct tap *tap);
