/* What the owner of a recording may do with its tap. tap.h has the design. */
#pragma once

#include "util.h"

/* What a tap samples. Its samples carry @id, and count for no other tap. */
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
	void *context; /* For both callbacks. It must last as long as the tap. */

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

/* The rate that the tap started at, which may be below the one asked for. */
unsigned int tap_frequency_hz(const struct tap *tap);
/* Whether it started below the rate asked for, or perfd or the kernel has held it back since. */
bool tap_throttled(const struct tap *tap);
