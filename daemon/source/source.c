#include "source/source.h"

#include "log.h"
#include "source/live.h"

struct source {
	struct live *live; /* NULL for a replay. */
};

int source_new_live(sd_event *event, const struct source_settings *settings,
		    const struct sink *sink, struct source **ret)
{
	CLEANUP(source_freep) struct source *source = calloc(1, sizeof(*source));
	int r;

	if (!source)
		return log_failure(-ENOMEM, "Out of memory.");
	r = live_new(event, settings, sink, &source->live);
	if (r < 0)
		return r;

	*ret = TAKE(source);
	return 0;
}

int source_new_replay(const char *path, const struct sink *sink, struct source **ret)
{
	return log_failure(-EOPNOTSUPP, "This build cannot replay %s.", path);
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
	return source->live ? live_configure(source->live, settings, NULL) : 0;
}

void source_flush(struct source *source)
{
	if (source->live)
		live_deliver(source->live);
}

void source_get_status(struct source *source, struct source_status *ret)
{
	live_get_status(source->live, ret);
}

int tap_new(struct source *source, const struct tap_settings *settings, struct tap **ret)
{
	return source->live ? live_tap_new(source->live, settings, ret) : -EOPNOTSUPP;
}
