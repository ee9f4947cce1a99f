#include "resolve/queue.h"

#include <utlist.h>

#include "resolve/feed_maps.h"
#include "resolve/resolver.h"
#include "resolve/waiting.h"
#include "symbols/jit/dump_timeline.h"

/*
 * A long queue is counted in turns, so that the rings are read in between. A turn lasts this long,
 * but takes at least twice as many samples as have joined the queue since the last one.
 */
#define TURN_NS (25 * NS_PER_MS)

/* A sample waits this long for a busy writer to flush its jitdump. */
#define FLUSH_WAIT_NS (250 * NS_PER_MS)

/* Returns NULL without memory. */
static struct locator *prepare_locator(struct resolver *resolver, struct store *store,
				       struct locator_key *key, const struct sample *sample)
{
	uint32_t place = (uint32_t)key->run->pid + sample->recording * 7;
	struct locator *locator = &resolver->locators[place & (resolver->n_locators - 1)];
	struct open_table *open = store_open_table(store, key->run->uid);

	if (!open)
		return NULL;
	key->table_serial = open->serial;
	key->generation = resolver->generation;
	if (sample->thread)
		strncpy(key->thread, sample->thread, sizeof(key->thread) - 1);

	if (memcmp(key, &locator->key, sizeof(*key)) != 0 || locator->series == 0) {
		locator->key = *key;
		locator->modules = resolver->modules;
		locator->kernel = resolver->kernel;
		locator->debug_names = &resolver->debug_names;
		locator->store = store;
		locator->open = open;
		locator->series = open_table_series(open, key->run,
						    sample->thread ? key->thread : key->run->comm);
		locator->marks = 0;
		locator->saw_jit_code = false;
		locator_forget(locator);
	} else if (locator->is_provisional || locator->must_wait) {
		locator_forget(locator);
	}
	locator->must_wait = locator->saw_unnamed = locator->saw_unnamed_jit = false;
	locator->loading = NULL;
	return locator->series ? locator : NULL;
}

/* Counts @sample. With @may_wait, it returns false instead if something is still being read. */
static bool try_to_count(struct resolver *resolver, struct store *store, struct locator_key *key,
			 const struct sample *sample, bool may_wait)
{
	struct locator *locator = prepare_locator(resolver, store, key, sample);
	int64_t time_ms = process_table_time_ms(resolver->processes, sample->time_ns);
	struct feed *feed = key->is_current ? key->process->feed : NULL;

	if (locator)
		sample_locate(sample, locator, &resolver->located);
	if (locator && locator->must_wait && may_wait) {
		if (key->process && key->process->feed)
			code_unref(
				EXCHANGE(key->process->feed->awaited, code_ref(locator->loading)));
		return false;
	}

	if (locator && feed) {
		feed->ran_jit_code |= locator->saw_jit_code;
		feed->has_unnamed |= locator->saw_unnamed;
		feed->has_unnamed_jit |= locator->saw_unnamed_jit;
		if (locator->saw_unnamed_jit)
			feed->unnamed_ns = MAX(feed->unnamed_ns, sample->time_ns);
	}
	if (key->process && !sample->recording)
		feed_list_run(key->process->feed, resolver->ledger, key->run);
	if (!locator || sample_count(sample, locator, &resolver->located, store, time_ms) < 0)
		resolver->processes->n_failed_allocations++;
	else if (!sample->recording)
		resolver->stack_ends[resolver->located.end]++;
	return true;
}

/* Counts the first sample of the queue, unless it has to wait. Returns whether it did. */
static bool try_first(struct feed *feed, enum haste haste)
{
	const struct waiting *waiting = feed->queue;
	const struct sample *sample = &waiting->sample;
	uint64_t waited_ns = now_ns(CLOCK_MONOTONIC) - waiting->queued_ns;
	bool may_wait = haste != AT_ONCE && waited_ns < FILES_LATE_NS, is_late = false;
	struct process *process = feed->process;
	struct locator_key key = { process, waiting->space, waiting->run, feed->version };

	key.is_current = waiting->run == feed->run;
	if (key.is_current && process->stale)
		process_scan(process, now_ns(CLOCK_MONOTONIC));
	if (key.is_current && process->stale && process->scan.active && may_wait)
		return false;

	if (key.is_current &&
	    (process_may_have_map(process) || (waiting->space && waiting->space->has_jit_memory))) {
		bool is_read = haste != PATIENT || feed_maps_are_read(feed, sample->time_ns);

		is_late = sample->time_ns < feed->late_before_ns ||
			  (process->maps && process->maps->stuck) ||
			  (!is_read && waited_ns > MAP_LATE_NS);
		if (!is_read && !is_late)
			return false;
		feed_follow_dump(feed, sample->time_ns);
		if (haste == PATIENT && !process->exited && waited_ns < FLUSH_WAIT_NS &&
		    process->table->host->can_scan &&
		    process_maps_are_behind(process->maps, sample->time_ns))
			return false;
		key.version = feed->version;
		key.uses_maps = !is_late && process_maps_in_use(process->maps);
	}

	if (!try_to_count(feed->resolver, waiting->store, &key, sample, may_wait))
		return false;
	feed->resolver->n_late_samples +=
		is_late && !sample->recording && process_maps_in_use(process->maps);
	return true;
}

void feed_drain(struct feed *feed, enum haste haste)
{
	bool has_turns = haste == PATIENT && feed->process->table->host->can_scan;
	uint64_t end_ns = feed->queue ? now_ns(CLOCK_MONOTONIC) + TURN_NS : 0;
	size_t n_due = 2 * EXCHANGE(feed->n_queued_behind, 0), n = 0;

	resolver_describe(feed->process);
	feed->is_behind = false;
	while (feed->queue && !feed->is_behind && try_first(feed, haste)) {
		struct waiting *waiting = feed->queue;

		DL_DELETE(feed->queue, waiting);
		waiting_free(waiting);
		feed->is_behind =
			has_turns && feed->queue && ++n > n_due && now_ns(CLOCK_MONOTONIC) > end_ns;
	}
	if (!feed->queue)
		code_unref(TAKE(feed->awaited));
}

static size_t queue_bytes(const struct feed *feed)
{
	const struct waiting *waiting;
	size_t n_bytes = 0;

	DL_FOREACH (feed->queue, waiting)
		n_bytes += waiting_bytes(waiting);
	return n_bytes;
}

static void drain_longest_queue(struct resolver *resolver)
{
	struct feed *feed, *longest = NULL;
	size_t most = 0;

	DL_FOREACH (resolver->watched, feed) {
		size_t n_bytes = queue_bytes(feed);

		if (n_bytes > most) {
			most = n_bytes;
			longest = feed;
		}
	}
	if (longest)
		feed_drain(longest, AT_ONCE);
}

static int enqueue(struct feed *feed, struct store *store, const struct sample *sample)
{
	struct cap *cap = &feed->process->table->caps[CAP_WAITING_BYTES];
	struct waiting *waiting = waiting_new(sample, store, feed);

	if (!waiting)
		return -ENOMEM;
	DL_APPEND(feed->queue, waiting);
	feed->n_queued_behind += feed->is_behind;
	if (cap->used > cap->limit) {
		cap->reached++;
		drain_longest_queue(feed->resolver);
	}
	return 0;
}

static void take_overflow(struct resolver *resolver, struct store *store,
			  const struct sample *sample)
{
	resolver->overflow = resolver->overflow ?: run_new(PID_FOLDED, 0, 0);
	if (resolver->overflow)
		try_to_count(resolver, store, &(struct locator_key){ .run = resolver->overflow },
			     sample, false);
	else
		resolver->processes->n_failed_allocations++;
}

void resolver_take_sample(struct resolver *resolver, struct store *store, struct process *process,
			  const struct sample *sample)
{
	struct feed *feed = process ? feed_of(resolver, process) : NULL;
	struct locator_key key = { process, .is_current = true };

	if (!feed || !feed_current_run(feed, resolver->ledger, sample->time_ns)) {
		take_overflow(resolver, store, sample);
		return;
	}
	resolver_describe(process);
	feed->is_worth_remembering |= !sample->recording;
	feed->was_sampled = true;
	feed->n_samples++;
	feed_watch(feed);

	key.space = process->space;
	key.run = feed->run;
	key.version = feed->version;
	if (!feed->queue && !process->stale && !process_may_have_map(process) &&
	    try_to_count(resolver, store, &key, sample, true))
		return;
	if (enqueue(feed, store, sample) < 0)
		try_to_count(resolver, store, &key, sample, false);
}
