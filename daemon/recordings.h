/*
 * Recordings: each samples some processes or a cgroup through a tap, into a store of its own. It
 * lives until it is deleted, or until the process that asked for it dies.
 */
#pragma once

#include <sys/socket.h>

#include "resolve/resolver.h"
#include "source/source.h"

struct recording {
	struct recordings *recordings;
	uint32_t id;
	struct ucred client;
	bool is_privileged; /* Its client may see everything. */
	sd_event_source *client_exit;
	struct process **targets; /* None for a cgroup, and for the client's children. */
	size_t n_targets;
	struct process *target; /* The first of them, or NULL. */
	struct tap *tap;	/* NULL once it has been stopped. */
	struct store *store;

	uint64_t started_ns;
	uint64_t stopped_ns;
	uint64_t n_samples;
	unsigned int frequency_hz;
	uint64_t n_lost_samples;
	bool throttled;
	struct recording *prev, *next;
};

struct recordings {
	/* The pipeline sets these four. */
	sd_event *event;
	struct cap *caps;
	struct resolver *resolver;
	struct store *always_on;

	struct recording *all;
	uint32_t last_id;
};

/* Call it before the source and the process table are freed. */
void recordings_deinit(struct recordings *recordings);

struct recording *recordings_find(const struct recordings *recordings, uint64_t id);

/* @process may be NULL. */
void recordings_take_sample(struct recordings *recordings, struct process *process,
			    const struct sample *sample);

/* Calls store_advance() for each running recording, and updates CAP_RECORDING_BYTES. */
void recordings_advance(struct recordings *recordings, int64_t now_ms, int64_t step_ms);

struct recording_settings {
	struct ucred client;
	bool is_privileged;
	unsigned int frequency_hz;
	unsigned int window_instructions;

	/* With neither targets nor a cgroup, it records the children that its client makes. */
	struct process *const *targets; /* With their descendants that the client may see. */
	size_t n_targets;
	int cgroup_fd; /* Or -1. */
};

/* Starts sampling. Returns what tap_new() does. */
int recording_new(struct recordings *recordings, struct source *source,
		  struct recording_settings settings, struct recording **ret);
void recording_free(struct recording *recording);
DEFINE_CLEANUP(struct recording *, recording_free)

/* Whether it has targets, and every one of them has exited. */
bool recording_targets_have_exited(const struct recording *recording);

/* Brings `n_lost_samples` and `throttled` up to date. */
void recording_update(struct recording *recording);

/* Ends its sampling. Samples that are still in the rings will count. */
void recording_stop(struct recording *recording);
