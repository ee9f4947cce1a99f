/*
 * Where samples come from: the CPU's branch stack, the interpreter, or a perf.data file.
 *
 * Every source yields the same calls of a sink (sink.h), so no later stage depends on which it is.
 * live/live.h explains the live sampler, and perf_data/player.h plays files.
 *
 * Functions that fail here log the cause and the remedy themselves.
 */
#pragma once

#include <systemd/sd-event.h>

#include "source/settings.h"
#include "source/tap/control.h"

struct source;

/* Starts sampling, and delivers a batch to @sink every 100 ms from @event. */
int source_new_live(sd_event *event, const struct source_settings *settings,
		    const struct sink *sink, struct source **ret);

/* Stands for files that have been read, and delivers nothing more. */
int source_new_replay(const struct replay_summary *summary, struct source **ret);

void source_free(struct source *source);
DEFINE_CLEANUP(struct source *, source_free)

/* Applies new settings to a live source. On failure the old ones stay in force. */
int source_configure(struct source *source, const struct source_settings *settings);

/* Delivers what is waiting now, without regard to the timer. */
void source_flush(struct source *source);

/* The strings are valid until @source is next used. */
void source_get_status(struct source *source, struct source_status *ret);

/*
 * Returns -EOPNOTSUPP for a replay, -ESRCH if all the processes are gone, -E2BIG if they have too
 * many threads, and -EBUSY if another tap or tool has the only source of branches.
 */
int tap_new(struct source *source, const struct tap_settings *settings, struct tap **ret);
