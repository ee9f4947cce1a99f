/*
 * The profiles that optimizers are fed from: those of always-on sampling, and the recordings.
 *
 * A recording samples one target through a tap, into a store of its own. It lives until it is
 * deleted, or until the process that asked for it dies.
 */
#pragma once

#include <sys/socket.h>

#include "profiles/collector.h"
#include "source/source.h"

struct recording {
	struct profiles *profiles;
	uint32_t id;
	struct ucred client;
	sd_event_source *client_exit;
	struct process *target; /* NULL for a cgroup, and for the client's children. */
	struct tap *tap;	/* NULL once it has been stopped. */
	uint64_t started_ns;
	uint64_t stopped_ns;

	uint64_t n_samples;
	unsigned int frequency_hz;
	uint64_t n_lost_samples;
	bool throttled;

	struct cap cap;
	struct collector collector;
	struct recording *prev, *next;
};

struct profiles {
	struct cap *caps;
	struct collector always_on;
	struct recording *recordings;
	uint32_t last_recording_id;
};

void profiles_init(struct profiles *profiles, struct modules *modules, struct map_context *maps);

/* Call it before the source and the processes go. */
void profiles_deinit(struct profiles *profiles);

/* @process may be NULL. */
void profiles_take_sample(struct profiles *profiles, struct process *process,
			  const struct sample *sample);

/* Call it once the batch's perf maps have been asked for. */
void profiles_end_batch(struct profiles *profiles, uint64_t time_ns);

void profiles_take_map_news(struct profiles *profiles, struct process *process,
			    struct map_news news);

struct recording *profiles_find_recording(const struct profiles *profiles, uint64_t id);

/* Starts sampling as @settings say, but for their id. Returns what tap_new() does. */
int recording_new(struct profiles *profiles, sd_event *event, struct source *source,
		  const struct ucred *client, struct tap_settings settings, struct recording **ret);
void recording_free(struct recording *recording);
DEFINE_CLEANUP(struct recording *, recording_free)

/* Brings `n_lost_samples` and `throttled` up to date. */
void recording_update(struct recording *recording);

/* Ends its sampling. Samples that are still in the rings will count. */
void recording_stop(struct recording *recording);
