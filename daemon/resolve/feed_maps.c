#include "resolve/feed_maps.h"

#include "resolve/late_names.h"
#include "resolve/resolver.h"
#include "symbols/jit/dump_timeline.h"

/* Code from files rarely has a perf map, so a process has to last a while to be worth a look. */
#define AGE_WORTH_A_LOOK_NS NS_PER_S
#define SAMPLES_WORTH_A_LOOK 4

/* A naming holds a copy of its user's open table, and one of the threads that queries need. */
#define NAMING_TURNS_PER_USER 2

bool process_may_have_map(const struct process *process)
{
	return process_maps_in_use(process->maps) ||
	       (process->space && process->space->has_jit_memory);
}

void feed_ask_for_maps(struct feed *feed, uint64_t time_ns)
{
	struct process *process = feed->process;
	bool has_jit = EXCHANGE(feed->ran_jit_code, false) ||
		       (feed->queue && process_may_have_map(process));

	if (has_jit || process_maps_in_use(process->maps) ||
	    (feed->n_samples >= SAMPLES_WORTH_A_LOOK &&
	     now_ns(CLOCK_MONOTONIC) >= feed->began_ns + AGE_WORTH_A_LOOK_NS))
		process_maps_refresh(feed->resolver->maps, process,
				     has_jit ? MAP_NEED_JIT_CODE : MAP_NEED_FILE_CODE);
	feed->asked_until_ns = time_ns;
}

bool feed_maps_are_read(const struct feed *feed, uint64_t time_ns)
{
	const struct process_maps *maps = feed->process->maps;

	return time_ns <= feed->asked_until_ns &&
	       (!process_maps_is_reading(maps) || time_ns <= maps->read_until_ns);
}

void feed_follow_dump(struct feed *feed, uint64_t time_ns)
{
	const struct process_table *processes = feed->resolver->processes;
	uint64_t earliest_ns = process_maps_advance(feed->process->maps, time_ns);

	if (earliest_ns == UINT64_MAX)
		return;
	feed_renew(feed);

	/* In a replay the two clocks may differ. */
	if (!feed->has_unnamed_jit || !feed->run ||
	    (earliest_ns > feed->unnamed_ns && processes->host->can_scan))
		return;
	feed->has_late_functions = true;
	feed->named_until_ms =
		MIN(feed->named_until_ms,
		    MAX(process_table_time_ms(processes, earliest_ns), feed->run->run_ms));
}

static void end_turn_if_done(struct feed *feed)
{
	if (feed->n_namings == 0)
		holdings_release(&feed->resolver->naming_turns, &feed->resolver->naming_cap,
				 &feed->naming_turn);
}

static void on_named(struct process *process)
{
	process->feed->n_namings--;
	end_turn_if_done(process->feed);
}

static bool take_turn(struct feed *feed)
{
	struct resolver *resolver = feed->resolver;
	uid_t uid = feed->process->uid;

	return feed->n_namings == 0 &&
	       holdings_held_by(&resolver->naming_turns, uid) < NAMING_TURNS_PER_USER &&
	       holdings_take(&resolver->naming_turns, &resolver->naming_cap, &feed->naming_turn,
			     uid, 1) == 0;
}

void feed_start_naming(struct feed *feed)
{
	struct resolver *resolver = feed->resolver;
	int64_t now_ms =
		process_table_time_ms(resolver->processes, process_table_now(resolver->processes));
	int64_t since_ms;

	feed->wants_names = true;
	if (!take_turn(feed))
		return;
	since_ms = EXCHANGE(feed->named_until_ms, now_ms - FILES_LATE_NS / NS_PER_MS);
	feed->wants_names = feed->has_late_functions = false;
	feed->naming_due_ns = now_ns(CLOCK_MONOTONIC) + DUMP_NAMING_INTERVAL_NS;
	for (size_t i = 0; feed->run && i < resolver->n_stores; i++)
		feed->n_namings += late_names_start(resolver->stores[i], feed->process, feed->run,
						    since_ms, on_named) == 0;
	end_turn_if_done(feed);
}
