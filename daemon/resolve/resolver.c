#include "resolve/resolver.h"

#include <utlist.h>

#include "resolve/feed_maps.h"
#include "resolve/late_names.h"
#include "resolve/queue.h"

/* The cap on edges grows with the CPUs, as does the number of processes that run at once. */
#define EDGES_PER_LOCATOR 1024
#define LOCATORS_MIN 64
#define LOCATORS_MAX 4096

/* A shelf (drafts.h) waits this long for more names before it becomes a block. */
#define SHELVED_NS (600 * NS_PER_S)
#define UNUSED_DEBUG_SYMBOLS_NS (300 * NS_PER_S)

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

void resolver_tidy(struct resolver *resolver)
{
	resolver->generation++;
	debug_files_tidy(&resolver->debug_names.files, time_ago_ns(UNUSED_DEBUG_SYMBOLS_NS));
	if (resolver->processes->host->can_scan)
		debug_names_search(&resolver->debug_names, false);
	drafts_flush(&resolver->drafts);
	drafts_publish(&resolver->drafts, time_ago_ns(SHELVED_NS));
}

void resolver_describe(struct process *process)
{
	if (process->feed && feed_describe_run(process->feed))
		feed_renew(process->feed);
}

/* Counts and names what is ready. Stops watching @feed once it has nothing pending. */
static void advance(struct feed *feed)
{
	struct process *process = feed->process;
	bool has_retired = process_has_retired(process);

	feed_drain(feed, PATIENT);
	if (!feed->queue)
		feed_follow_dump(feed, has_retired ? UINT64_MAX : process->table->latest_ns);
	feed->wants_names |= feed->has_late_functions &&
			     (has_retired || now_ns(CLOCK_MONOTONIC) >= feed->naming_due_ns);
	if (feed->wants_names && !feed->resolver->is_closing)
		feed_start_naming(feed);
	if (feed->queue || feed->was_sampled || feed->wants_names || feed->n_namings > 0 ||
	    process_maps_is_reading(process->maps))
		return;

	if (has_retired) {
		if (feed->run && !feed->run->end_ms)
			feed->run->end_ms = MAX(process->end_time_ms, feed->run->run_ms);
		process_maps_retire(process);
		feed_renew(feed);
	}
	if (has_retired || !feed->has_unnamed_jit)
		feed_unwatch(feed);
}

void resolver_retry(struct resolver *resolver)
{
	struct feed *feed, *next;

	DL_FOREACH_SAFE (resolver->watched, feed, next)
		advance(feed);
}

/* With thousands of new processes, retrying every feed after every file would take minutes. */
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
			feed_ask_for_maps(feed, time_ns);
	follow_up_forks(resolver);
	resolver_retry(resolver);
}

void resolver_take_fork(struct resolver *resolver, struct process *child, struct process *parent)
{
	if (!process_may_have_map(parent))
		return;
	process_maps_inherit(resolver->maps, child, parent);
	if (RESERVE(resolver->forks, resolver->forks_capacity, resolver->n_forks + 1) == 0)
		resolver->forks[resolver->n_forks++] = process_ref(child);
}

void resolver_take_exec(struct process *process)
{
	struct feed *feed = process->feed;

	if (feed && feed->run) {
		feed_drain(feed, WITH_MAPS_AS_THEY_ARE);
		feed->run->end_ms = MAX(
			process_table_time_ms(process->table, process_table_now(process->table)),
			feed->run->run_ms);
		feed->run = NULL;
		feed->has_unnamed = feed->has_unnamed_jit = false;
		feed->wants_names = feed->has_late_functions = false;
		feed_renew(feed);
	}
}

void resolver_take_mapping(struct process *process)
{
	if (process->feed)
		feed_renew(process->feed);
}

/* Only the scan of /proc tells whether the process has JIT memory, and so needs its perf maps. */
void resolver_take_scan(struct process *process)
{
	struct feed *feed = process->feed;

	if (!feed || !feed->queue || process->scan.active || feed->resolver->is_closing)
		return;
	feed_ask_for_maps(feed, feed->asked_until_ns);
	advance(feed);
}

bool resolver_take_exit(struct process *process)
{
	struct feed *feed = process->feed;

	if (!feed)
		return false;
	resolver_describe(process);
	feed_watch(feed);

	/* A runtime may write its map as it exits. */
	if (process_may_have_map(process))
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
		feed_renew(feed);
	if (news.failed || (news.changed && !news.retroactive))
		feed->late_before_ns = news.failed ? now : now - MIN(now, MAP_LATE_NS);
	if (news.is_added && feed->run)
		feed->named_until_ms = feed->run->run_ms;
	feed->wants_names |= news.retroactive && feed->has_unnamed;

	feed_watch(feed);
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
		feed_drain(feed, AT_ONCE);
	__atomic_store_n(&resolver->debug_names.is_closing, true, __ATOMIC_RELAXED);
}

void resolver_deinit(struct resolver *resolver)
{
	debug_files_deinit(&resolver->debug_names.files);
	while (resolver->watched)
		feed_unwatch(resolver->watched);
	run_unref(TAKE(resolver->overflow));
	free(TAKE(resolver->forks));
	free(TAKE(resolver->stores));
	free(TAKE(resolver->locators));
}
