#include "api/answer.h"

#include <inttypes.h>
#include <utlist.h>

#include "base/memory.h"
#include "protocol.h"

#define MAPS_WAIT_NS (500 * NS_PER_MS)
#define SAMPLES_WAIT_NS (2 * NS_PER_S)
/* A recording is asked for only once, so this is longer than any wait in the resolver. */
#define RECORDING_WAIT_NS (25 * NS_PER_S)

/* So that one user's long queries leave threads for the others. */
#define RUNNING_PER_USER (QUERY_THREADS / 2 - 1)

/* Above this size page faults would take a third of a query's time, so freed memory is reused. */
#define LARGE_QUERY_BYTES (8 << 20)

static bool is_of_interest(const struct process *process, void *context)
{
	const struct request *request = context;
	struct selection selection = request->selection;
	const struct feed *feed = process->feed;

	if (request->base && is_of_interest(process, request->base))
		return true;
	if (request->process)
		return process == request->process;
	selection.thread = NULL;
	for (size_t i = 0; i < feed->n_runs; i++)
		if (selection_may_see(&selection, feed->runs[i]->owner) &&
		    selection_matches(&selection, feed->runs[i]))
			return true;
	return false;
}

enum readiness request_readiness(struct request *request)
{
	struct pipeline *pipeline = request->pipeline;
	struct interest interest = { is_of_interest, request, request->asked_ns,
				     &request->flushed_ns };
	int64_t until_ms = request->selection.range.end_ms ?: TIME_MAX_MS;
	enum readiness readiness;

	if (!request->asked_ns) {
		pipeline_catch_up(pipeline, 0);
		resolver_look_for_maps(&pipeline->resolver, &interest);
		interest.asked_ns = request->asked_ns = now_ns(CLOCK_MONOTONIC);
	}
	readiness = resolver_readiness(&pipeline->resolver, &interest);

	if (request->base)
		until_ms = MAX(until_ms, request->base->selection.range.end_ms ?: TIME_MAX_MS);
	if (until_ms < request->store->catalog.now_ms - MS_PER_MINUTE)
		readiness = resolver_readiness_of_past(&pipeline->resolver, &interest);
	if (readiness == AWAITS_MAPS && now_ns(CLOCK_MONOTONIC) > interest.asked_ns + MAPS_WAIT_NS)
		return READY;
	return readiness;
}

bool request_awaits_disk(const struct request *request)
{
	const struct disk *disk = request->store->disk;

	return disk && disk_is_busy(disk) && !disk_is_loaded(disk) &&
	       now_ns(CLOCK_MONOTONIC) < request->arrived_ns + SAMPLES_WAIT_NS;
}

static bool has_thread(const struct request *request)
{
	const struct request *other;
	size_t n = 0;

	DL_FOREACH (*request->running, other)
		n += other->caller.uid == request->caller.uid;
	return n < RUNNING_PER_USER;
}

static void reuse_memory_if_large(const struct request *running)
{
	const struct request *request;
	uint64_t n_bytes = 0;

	DL_FOREACH (running, request)
		n_bytes += request->n_dictionary_bytes;
	memory_set_reuse(n_bytes >= LARGE_QUERY_BYTES);
}

static void run(struct work *work)
{
	struct request *request = (struct request *)work;

	request->result = request->wants_newest ? query_select_newest(&request->query) : 0;
	request->result = request->result ?: request->render(request);
}

static void end_run(struct work *work)
{
	struct request *request = (struct request *)work;

	DL_DELETE(*request->running, request);
	request->is_running = false;
	reuse_memory_if_large(*request->running);
}

static int conclude(struct request *request)
{
	struct cap *cap = &request->pipeline->caps[CAP_QUERY_BYTES];
	const struct selection *selection = &request->selection;
	const struct query *query = &request->query;

	cap->used = MAX(cap->used, MIN(query->n_bytes, cap->limit));
	if (request->result == -E2BIG) {
		cap->reached++;
		return request_fail(
			request, 413, PERFD_ERROR_TOO_LARGE,
			"adding up this selection takes over %" PRIu64
			" bytes (query_bytes); choose a shorter range or fewer processes",
			cap->limit);
	}
	if ((request->result == 0 || request->status == 404) && request->is_of_process &&
	    !request->process && !query->has_counts &&
	    !ledger_find(&request->pipeline->ledger, request->id, selection->start_ms,
			 selection->run_ms))
		return request_fail_no_process(request);
	return request->result;
}

static void cover_only_life(struct query *query, const struct process *process)
{
	struct span *covered = &query->covered;

	if (process->exited)
		covered->end_ms = MIN(covered->end_ms, process->end_time_ms);
	covered->start_ms = MIN(MAX(covered->start_ms, query->selection.start_ms), covered->end_ms);
}

static int start_query(struct request *request, struct request *side, unsigned int parts,
		       enum readiness readiness)
{
	if (query_init(&side->query, side->store, &side->selection, parts) < 0)
		return -ENOMEM;
	side->query.max_bytes = request->pipeline->caps[CAP_QUERY_BYTES].limit;
	side->query.cancelled = &request->work.cancelled;
	side->query.gaps |= readiness == AWAITS_SAMPLES ? GAP_WAITING : 0;
	return 0;
}

void request_start_over(struct request *request)
{
	query_deinit(&request->query);
	request->render = NULL;
}

int request_answer(struct request *request, unsigned int parts,
		   int (*render)(struct request *request))
{
	struct pipeline *pipeline = request->pipeline;
	uint64_t wait_ns = request->store == pipeline->store ? SAMPLES_WAIT_NS : RECORDING_WAIT_NS;
	bool is_patient = now_ns(CLOCK_MONOTONIC) < request->arrived_ns + wait_ns;
	enum readiness readiness = READY;

	if (request->render)
		return conclude(request);
	if (parts)
		readiness = request_readiness(request);
	if ((is_patient && readiness != READY) || request_awaits_disk(request) ||
	    !has_thread(request))
		return REQUEST_WAIT;

	if (start_query(request, request, parts, readiness) < 0 ||
	    (request->base && start_query(request, request->base, parts, READY) < 0))
		return -ENOMEM;
	if (parts && request->process && !request->selection.range.end_ms)
		cover_only_life(&request->query, request->process);
	request->render = render;
	if (!parts && query_is_at_hand(&request->query)) {
		run(&request->work);
		return conclude(request);
	}

	request->work = (struct work){ run, end_run };
	request->is_running = true;
	DL_APPEND(*request->running, request);
	request->n_dictionary_bytes =
		parts ? snapshot_dictionary_bytes(&request->query.snapshot) : 0;
	reuse_memory_if_large(*request->running);
	workers_submit(pipeline->workers, LANE_QUERY, &request->work);
	return REQUEST_WAIT;
}
