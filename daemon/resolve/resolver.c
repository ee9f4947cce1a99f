#include "resolve/resolver.h"

#include <utlist.h>

#include "resolve/late_names.h"
#include "resolve/waiting.h"
#include "symbols/jit/dump_timeline.h"

/* The cap on edges grows with the CPUs, as does the number of processes that run at once. */
#define EDGES_PER_LOCATOR 1024
#define LOCATORS_MIN 64
#define LOCATORS_MAX 4096

/*
 * A long queue is counted in turns, so that the rings are read in between. A turn lasts this long,
 * but takes at least twice as many samples as have joined the queue since the last one.
 */
#define TURN_NS (25 * NS_PER_MS)

/* A sample waits this long for its process's mappings and files. */
#define FILES_LATE_NS (10 * NS_PER_S)
/* Code from files rarely has a perf map, so a process has to last a while to be worth a look. */
#define AGE_WORTH_A_LOOK_NS NS_PER_S
#define SAMPLES_WORTH_A_LOOK 4

/* A sample waits this long for a busy writer to flush its jitdump. */
#define FLUSH_WAIT_NS (250 * NS_PER_MS)
/* Unless somebody asks, a jitdump's late functions name earlier samples no more often. */
#define DUMP_NAMING_INTERVAL_NS (10 * NS_PER_S)

/* Names that came too late for their table wait this long for others to share a block with. */
#define SHELVED_NS (600 * NS_PER_S)
#define UNUSED_DEBUG_SYMBOLS_NS (300 * NS_PER_S)

/* Queries do not wait for a job that has taken longer, which may be another user's that hangs. */
#define DEMANGLING_PATIENCE_NS NS_PER_S
#define PROBING_PATIENCE_NS (500 * NS_PER_MS)
#define LOADING_PATIENCE_NS (10 * NS_PER_S)

/* A busy machine never runs out of new names, so after this a query waits for no later ones. */
#define REFLUSH_NS (50 * NS_PER_MS)

int resolver_init(struct resolver *resolver)
{
	struct process_table *processes = resolver->processes;

	resolver->drafts = (struct drafts){ processes->readers, resolver->modules->names.cap };
	resolver->debug_names = (struct debug_names){
		.files = { processes->readers, &resolver->modules->names,
			   &processes->caps[CAP_STRIPPED_FILES], !processes->host->can_scan },
		.drafts = &resolver->drafts,
		.stores = (struct store *const **)&resolver->stores,
		.n_stores = &resolver->n_stores,
	};
	debug_names_init(&resolver->debug_names);

	resolver->n_locators = LOCATORS_MIN;
	while (resolver->n_locators <
	       MIN(processes->caps[CAP_EDGES].limit / EDGES_PER_LOCATOR, LOCATORS_MAX))
		resolver->n_locators *= 2;
	resolver->locators = calloc(resolver->n_locators, sizeof(*resolver->locators));
	return resolver->locators ? 0 : -ENOMEM;
}

static uint64_t ago(uint64_t age_ns)
{
	uint64_t now = now_ns(CLOCK_MONOTONIC);

	return now - MIN(now, age_ns);
}

void resolver_tidy(struct resolver *resolver)
{
	resolver->generation++;
	debug_files_tidy(&resolver->debug_names.files, ago(UNUSED_DEBUG_SYMBOLS_NS));
	if (resolver->processes->host->can_scan)
		debug_names_search(&resolver->debug_names, false);
	drafts_flush(&resolver->drafts);
	drafts_publish(&resolver->drafts, ago(SHELVED_NS));
}

static void renew(struct feed *feed)
{
	feed->version = ++feed->resolver->last_version;
}

static struct feed *feed_of(struct resolver *resolver, struct process *process)
{
	if (!process->feed && (process->feed = malloc(sizeof(*process->feed)))) {
		*process->feed = (struct feed){ resolver, process, now_ns(CLOCK_MONOTONIC) };
		renew(process->feed);
	}
	return process->feed;
}

static void watch(struct feed *feed)
{
	if (feed->prev)
		return;
	process_ref(feed->process);
	DL_APPEND(feed->resolver->watched, feed);
}

static void unwatch(struct feed *feed)
{
	DL_DELETE(feed->resolver->watched, feed);
	feed->prev = NULL;
	process_unref(feed->process);
}

void resolver_describe(struct process *process)
{
	if (process->feed && feed_describe_run(process->feed))
		renew(process->feed);
}

static bool may_have_map(const struct process *process)
{
	return process_maps_in_use(process->maps) ||
	       (process->space && process->space->has_jit_memory);
}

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

/* Returns false if the sample should wait, and @may_wait. */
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
		ledger_list(resolver->ledger, key->run);
	if (!locator || sample_count(sample, locator, &resolver->located, store, time_ms) < 0)
		resolver->processes->n_failed_allocations++;
	else if (!sample->recording)
		resolver->stack_ends[resolver->located.end]++;
	return true;
}

static bool maps_are_read(const struct feed *feed, uint64_t time_ns)
{
	const struct process_maps *maps = feed->process->maps;

	return time_ns <= feed->asked_until_ns &&
	       (!process_maps_is_reading(maps) || time_ns <= maps->read_until_ns);
}

/* Brings a jitdump's functions in up to @time_ns, and sees whether any came after its samples. */
static void follow_dump(struct feed *feed, uint64_t time_ns)
{
	const struct process_table *processes = feed->resolver->processes;
	uint64_t earliest_ns = process_maps_advance(feed->process->maps, time_ns);

	if (earliest_ns == UINT64_MAX)
		return;
	renew(feed);

	/* In a replay the two clocks may differ. */
	if (!feed->has_unnamed_jit || !feed->run ||
	    (earliest_ns > feed->unnamed_ns && processes->host->can_scan))
		return;
	feed->has_late_functions = true;
	feed->named_until_ms =
		MIN(feed->named_until_ms,
		    MAX(process_table_time_ms(processes, earliest_ns), feed->run->run_ms));
}

enum haste {
	PATIENT,
	WITH_MAPS_AS_THEY_ARE, /* They are about to go, or have been read for the last time. */
	AT_ONCE,
};

/* Returns whether the first of the queue has been counted. */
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
	    (may_have_map(process) || (waiting->space && waiting->space->has_jit_memory))) {
		bool is_read = haste != PATIENT || maps_are_read(feed, sample->time_ns);

		is_late = sample->time_ns < feed->late_before_ns ||
			  (process->maps && process->maps->stuck) ||
			  (!is_read && waited_ns > MAP_LATE_NS);
		if (!is_read && !is_late)
			return false;
		follow_dump(feed, sample->time_ns);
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

/* Counts the queue's samples up to one that has to wait. A PATIENT drain also ends with its turn.
 */
static void drain(struct feed *feed, enum haste haste)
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
		drain(longest, AT_ONCE);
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
	watch(feed);

	key.space = process->space;
	key.run = feed->run;
	key.version = feed->version;
	if (!feed->queue && !process->stale && !may_have_map(process) &&
	    try_to_count(resolver, store, &key, sample, true))
		return;
	if (enqueue(feed, store, sample) < 0)
		try_to_count(resolver, store, &key, sample, false);
}

static void on_named(struct process *process)
{
	process->feed->n_namings--;
}

static void start_naming(struct feed *feed)
{
	struct resolver *resolver = feed->resolver;
	int64_t now_ms =
		process_table_time_ms(resolver->processes, process_table_now(resolver->processes));
	int64_t since_ms = EXCHANGE(feed->named_until_ms, now_ms - FILES_LATE_NS / NS_PER_MS);

	feed->wants_names = feed->has_late_functions = false;
	feed->naming_due_ns = now_ns(CLOCK_MONOTONIC) + DUMP_NAMING_INTERVAL_NS;
	for (size_t i = 0; feed->run && i < resolver->n_stores; i++)
		feed->n_namings += late_names_start(resolver->stores[i], feed->process, feed->run,
						    since_ms, on_named) == 0;
}

/* Does what is ready to be done, and stops watching a feed that has nothing left. */
static void advance(struct feed *feed)
{
	struct process *process = feed->process;
	bool has_retired = process->queue == &process->table->exited || !process->listed;

	drain(feed, PATIENT);
	if (!feed->queue)
		follow_dump(feed, has_retired ? UINT64_MAX : process->table->latest_ns);
	feed->wants_names |= feed->has_late_functions &&
			     (has_retired || now_ns(CLOCK_MONOTONIC) >= feed->naming_due_ns);
	if (feed->wants_names && feed->n_namings == 0 && !feed->resolver->is_closing)
		start_naming(feed);
	if (feed->queue || feed->was_sampled || feed->n_namings > 0 ||
	    process_maps_is_reading(process->maps))
		return;

	if (has_retired) {
		if (feed->run && !feed->run->end_ms)
			feed->run->end_ms = MAX(process->end_time_ms, feed->run->run_ms);
		process_maps_retire(process);
		renew(feed);
	}
	if (has_retired || !feed->has_unnamed_jit)
		unwatch(feed);
}

void resolver_retry(struct resolver *resolver)
{
	struct feed *feed, *next;

	DL_FOREACH_SAFE (resolver->watched, feed, next)
		advance(feed);
}

/* With thousands of new processes, trying each after each file would take minutes. */
void resolver_take_module_news(struct resolver *resolver)
{
	struct feed *feed, *next;

	DL_FOREACH_SAFE (resolver->watched, feed, next)
		if (feed->queue && !(feed->awaited && code_is_loading(feed->awaited)))
			advance(feed);
}

void resolver_take_kernel_news(struct resolver *resolver)
{
	resolver->generation++;
	resolver_retry(resolver);
}

static void ask_for_maps(struct feed *feed, uint64_t time_ns)
{
	struct process *process = feed->process;
	bool has_jit =
		EXCHANGE(feed->ran_jit_code, false) || (feed->queue && may_have_map(process));

	if (has_jit || process_maps_in_use(process->maps) ||
	    (feed->n_samples >= SAMPLES_WORTH_A_LOOK &&
	     now_ns(CLOCK_MONOTONIC) >= feed->began_ns + AGE_WORTH_A_LOOK_NS))
		process_maps_refresh(feed->resolver->maps, process,
				     has_jit ? MAP_NEED_JIT_CODE : MAP_NEED_FILE_CODE);
	feed->asked_until_ns = time_ns;
}

/* A child that goes on with its parent's JIT code needs that parent's map as it is now. */
static void follow_up_forks(struct resolver *resolver)
{
	while (resolver->n_forks > 0) {
		CLEANUP(process_unrefp)
		struct process *child = resolver->forks[--resolver->n_forks];

		if (child->n_ancestors > 0 && !child->leader_exited && !resolver->is_closing)
			process_maps_refresh(resolver->maps, child, MAP_NEED_LAST);
	}
}

void resolver_end_batch(struct resolver *resolver, uint64_t time_ns)
{
	struct feed *feed;

	DL_FOREACH (resolver->watched, feed)
		if (EXCHANGE(feed->was_sampled, false))
			ask_for_maps(feed, time_ns);
	follow_up_forks(resolver);
	resolver_retry(resolver);
}

void resolver_take_fork(struct resolver *resolver, struct process *child, struct process *parent)
{
	if (!may_have_map(parent))
		return;
	process_maps_inherit(resolver->maps, child, parent);
	if (RESERVE(resolver->forks, resolver->forks_capacity, resolver->n_forks + 1) == 0)
		resolver->forks[resolver->n_forks++] = process_ref(child);
}

void resolver_take_exec(struct process *process)
{
	struct feed *feed = process->feed;

	if (feed && feed->run) {
		drain(feed, WITH_MAPS_AS_THEY_ARE);
		feed->run->end_ms = MAX(
			process_table_time_ms(process->table, process_table_now(process->table)),
			feed->run->run_ms);
		feed->run = NULL;
		feed->has_unnamed = feed->has_unnamed_jit = false;
		feed->wants_names = feed->has_late_functions = false;
		renew(feed);
	}
}

void resolver_take_mapping(struct process *process)
{
	if (process->feed)
		renew(process->feed);
}

/* Only now is it known whether it has JIT memory. */
void resolver_take_scan(struct process *process)
{
	struct feed *feed = process->feed;

	if (!feed || !feed->queue || process->scan.active || feed->resolver->is_closing)
		return;
	ask_for_maps(feed, feed->asked_until_ns);
	advance(feed);
}

bool resolver_take_exit(struct process *process)
{
	struct feed *feed = process->feed;

	if (!feed)
		return false;
	resolver_describe(process);
	watch(feed);

	/* A runtime may write its map as it exits. */
	if (may_have_map(process))
		process_maps_refresh(feed->resolver->maps, process, MAP_NEED_LAST);
	return feed->is_worth_remembering;
}

void resolver_release(struct process *process)
{
	struct feed *feed = TAKE(process->feed);

	if (!feed)
		return;
	for (size_t i = 0; i < feed->n_runs; i++) {
		ledger_unlist(feed->resolver->ledger, feed->runs[i]);
		run_unref(feed->runs[i]);
	}
	code_unref(feed->awaited);
	free(feed->runs);
	free(feed);
}

void resolver_take_map_news(struct process *process, struct map_news news)
{
	uint64_t now = process_table_now(process->table);
	struct feed *feed = process->feed;

	if (!feed || feed->resolver->is_closing)
		return;
	if (news.changed)
		renew(feed);
	if (news.failed || (news.changed && !news.retroactive))
		feed->late_before_ns = news.failed ? now : now - MIN(now, MAP_LATE_NS);
	if (news.is_added && feed->run)
		feed->named_until_ms = feed->run->run_ms;
	feed->wants_names |= news.retroactive && feed->has_unnamed;

	watch(feed);
	advance(feed);
}

void resolver_list(struct resolver *resolver, struct process *process)
{
	struct feed *feed = feed_of(resolver, process);

	if (!feed || !feed_current_run(feed, resolver->ledger, process_table_now(process->table)))
		return;
	resolver_describe(process);
	feed->is_worth_remembering = feed->run->has_regions = true;
	ledger_list(resolver->ledger, feed->run);
}

void resolver_remove_map(struct process *process, struct map_source *source)
{
	struct feed *feed = process->feed;

	for (size_t i = 0; feed && feed->run && i < feed->resolver->n_stores; i++)
		late_names_revoke(feed->resolver->stores[i], feed->run, source->id);
	process_maps_remove_source(process->maps, source);
	if (feed)
		feed->has_unnamed = true;
	resolver_take_map_news(
		process,
		(struct map_news){ .changed = true, .is_added = true, .retroactive = true });
}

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

	if (debug_files_are_loading(&debug->files, ago(LOADING_PATIENCE_NS))) {
		*interest->flushed_ns = 0;
		return AWAITS_SAMPLES;
	}
	if (*interest->flushed_ns == 0 || interest->asked_ns > ago(REFLUSH_NS)) {
		drafts_flush(&resolver->drafts);
		*interest->flushed_ns = now_ns(CLOCK_MONOTONIC);
	}
	if (drafts_are_pending(&resolver->drafts, ago(DEMANGLING_PATIENCE_NS),
			       *interest->flushed_ns))
		return AWAITS_SAMPLES;

	drafts_publish(&resolver->drafts, UINT64_MAX);
	if (debug->history == HISTORY_READING ||
	    debug_files_are_probing(&debug->files, ago(PROBING_PATIENCE_NS)))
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
		if (feed->has_late_functions && feed->n_namings == 0 &&
		    feed->naming_due_ns < interest->asked_ns + DUMP_NAMING_INTERVAL_NS)
			start_naming(feed);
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

int resolver_add_store(struct resolver *resolver, struct store *store)
{
	if (RESERVE(resolver->stores, resolver->stores_capacity, resolver->n_stores + 1) < 0)
		return -ENOMEM;
	resolver->stores[resolver->n_stores++] = store;
	return 0;
}

void resolver_remove_store(struct resolver *resolver, struct store *store)
{
	for (size_t i = 0; i < resolver->n_stores; i++)
		if (resolver->stores[i] == store)
			resolver->stores[i] = resolver->stores[--resolver->n_stores];
}

void resolver_close(struct resolver *resolver)
{
	struct feed *feed;

	resolver->is_closing = true;
	follow_up_forks(resolver);
	DL_FOREACH (resolver->watched, feed)
		drain(feed, AT_ONCE);
	__atomic_store_n(&resolver->debug_names.is_closing, true, __ATOMIC_RELAXED);
}

void resolver_deinit(struct resolver *resolver)
{
	debug_files_deinit(&resolver->debug_names.files);
	while (resolver->watched)
		unwatch(resolver->watched);
	run_unref(TAKE(resolver->overflow));
	free(TAKE(resolver->forks));
	free(TAKE(resolver->stores));
	free(TAKE(resolver->locators));
}
