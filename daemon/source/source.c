#include "source/source.h"

#include "base/log.h"
#include "source/live/live.h"

struct source {
	struct live *live; /* NULL for a replay. */
	struct replay_summary replayed;
};

int source_new_live(sd_event *event, const struct source_settings *settings,
		    const struct sink *sink, struct source **ret)
{
	CLEANUP(source_freep) struct source *source = calloc(1, sizeof(*source));
	int r;

	if (!source)
		return log_failure(-ENOMEM, "out of memory");
	r = live_new(event, settings, pmu_this_machine(), sink, &source->live);
	if (r < 0)
		return r;

	*ret = TAKE(source);
	return 0;
}

int source_new_replay(const struct replay_summary *summary, struct source **ret)
{
	struct source *source = malloc(sizeof(*source));

	if (!source)
		return log_failure(-ENOMEM, "out of memory");
	*source = (struct source){ .replayed = *summary };
	*ret = source;
	return 0;
}

static const char *describe_files(const struct replay_summary *replayed)
{
	if (replayed->n_files > 1)
		return replayed->truncated ? "several files, of which one is truncated"
					   : "several files";
	if (replayed->n_recording_files > 0)
		return "a recording file";
	return replayed->truncated ? "a perf.data file, which is truncated" : "a perf.data file";
}

void source_free(struct source *source)
{
	if (!source)
		return;
	live_free(source->live);
	free(source);
}

int source_configure(struct source *source, const struct source_settings *settings)
{
	return source->live ? live_configure(source->live, settings) : 0;
}

void source_flush(struct source *source)
{
	if (source->live)
		live_flush(source->live);
}

void source_get_status(struct source *source, struct source_status *ret)
{
	const struct replay_summary *replayed = &source->replayed;

	if (source->live) {
		live_get_status(source->live, ret);
		return;
	}
	*ret = (struct source_status){
		.kind = SOURCE_REPLAY,
		.reason = describe_files(replayed),
		.architecture = replayed->architecture,
		.frequency_hz = replayed->frequency_hz,
		.effective_frequency_hz = replayed->frequency_hz,
		.n_cpus = replayed->n_cpus,
		.n_lost_samples = replayed->n_lost,
		.n_lost_records = replayed->n_lost,
		.truncated = replayed->truncated,
	};
}

int tap_new(struct source *source, const struct tap_settings *settings, struct tap **ret)
{
	return source->live ? live_tap_new(source->live, settings, ret) : -EOPNOTSUPP;
}
