/* Tells a query whether its samples have been counted and named, and hurries what is missing. */
#include <utlist.h>

#include "resolve/feed_maps.h"
#include "resolve/resolver.h"
#include "resolve/waiting.h"

/* Queries do not wait for a job that has taken longer, which may be another user's that hangs. */
#define DEMANGLING_PATIENCE_NS NS_PER_S
#define PROBING_PATIENCE_NS (500 * NS_PER_MS)
#define LOADING_PATIENCE_NS (10 * NS_PER_S)

/* A busy machine never runs out of new names, so after this a query waits for no later ones. */
#define REFLUSH_NS (50 * NS_PER_MS)

void resolver_look_for_maps(struct resolver *resolver, const struct interest *interest)
{
	struct feed *feed;

	DL_FOREACH (resolver->watched, feed)
		if (feed->has_unnamed_jit && !feed->process->exited &&
		    interest->includes(feed->process, interest->context))
			process_maps_refresh(resolver->maps, feed->process, MAP_NEED_QUERY);
}

/* Debug files come before demangling, since they bring more names. */
static enum readiness finish_names(struct resolver *resolver, const struct interest *interest,
				   enum readiness readiness)
{
	struct debug_names *debug = &resolver->debug_names;

	if (debug_files_are_loading(&debug->files, time_ago_ns(LOADING_PATIENCE_NS))) {
		*interest->flushed_ns = 0;
		return AWAITS_SAMPLES;
	}
	if (*interest->flushed_ns == 0 || interest->asked_ns > time_ago_ns(REFLUSH_NS)) {
		drafts_flush(&resolver->drafts);
		*interest->flushed_ns = now_ns(CLOCK_MONOTONIC);
	}
	if (drafts_are_pending(&resolver->drafts, time_ago_ns(DEMANGLING_PATIENCE_NS),
			       *interest->flushed_ns))
		return AWAITS_SAMPLES;

	drafts_publish(&resolver->drafts, UINT64_MAX);
	if (debug->history == HISTORY_READING ||
	    debug_files_are_probing(&debug->files, time_ago_ns(PROBING_PATIENCE_NS)))
		readiness = AWAITS_MAPS;
	if (readiness != READY)
		*interest->flushed_ns = 0;
	return readiness;
}

enum readiness resolver_readiness(struct resolver *resolver, const struct interest *interest)
{
	enum readiness readiness = READY;
	struct feed *feed;

	DL_FOREACH (resolver->watched, feed) {
		const struct process_maps *maps = feed->process->maps;

		if (!interest->includes(feed->process, interest->context))
			continue;
		if (feed->wants_names ||
		    (feed->has_late_functions && feed->n_namings == 0 &&
		     feed->naming_due_ns < interest->asked_ns + DUMP_NAMING_INTERVAL_NS))
			feed_start_naming(feed);
		if ((feed->queue && feed->queue->queued_ns <= interest->asked_ns) ||
		    feed->n_namings > 0 || feed->wants_names) {
			*interest->flushed_ns = 0;
			return AWAITS_SAMPLES;
		}
		if (process_maps_is_reading(maps) && !maps->stuck &&
		    maps->round_ns <= interest->asked_ns)
			readiness = AWAITS_MAPS;
	}

	if (interest->asked_ns >= resolver->searched_ns) {
		debug_names_search(&resolver->debug_names, true);
		resolver->searched_ns = now_ns(CLOCK_MONOTONIC);
	}
	return finish_names(resolver, interest, readiness);
}

enum readiness resolver_readiness_of_past(struct resolver *resolver,
					  const struct interest *interest)
{
	return finish_names(resolver, interest, READY);
}
