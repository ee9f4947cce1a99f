/* A pprof file of a selection; or of the next seconds, as Go's net/http/pprof serves them. */
#include "profile/pprof.h"

#include "api/answer.h"
#include "api/routes.h"
#include "protocol.h"

/* For the last samples to reach their rings. */
#define ARRIVAL_MS 20

/* After a longer wait, the first seconds may have been merged into steps of LONG_STEP_MS. */
#define SHORT_WAIT_S 60
#define LONG_STEP_MS (10 * MS_PER_S)

static int render(struct request *request)
{
	CLEANUP(breakdown_deinit) struct breakdown breakdown = {};
	CLEANUP(merge_deinit) struct merge merge = {};
	struct merge_rules rules = {
		.parts = WITH_STACKS,
		.weighs_stacks = true,
		.import.hides_kernel_address = true,
		.project = project_to_labels,
	};
	int r = query_merge(&request->query, rules, &merge) ?: breakdown_init(&breakdown, &merge);
	struct pprof_options options = { .range = request->query.covered };

	if (r != 0)
		return r;
	breakdown.profile.table->measured |= request->query.measured;
	r = pprof_write(&breakdown, &options, &request->reply.body);
	if (r == 0)
		request->reply.content_type = "application/octet-stream";
	return r;
}

/*
 * Steps of history are whole seconds. Starting with the one in progress, scrapes that come every N
 * seconds get each sample once, and each is answered before the next.
 */
static int await_seconds(struct request *request)
{
	int64_t start_ms = now_ns(CLOCK_REALTIME) / NS_PER_S * MS_PER_S, end_ms;
	uint64_t seconds = 0;
	int r = request_number(request, "seconds", 1, PERFD_WINDOW_MAX_S, &seconds);

	if (r < 0 || seconds == 0 || request_is_of_replay(request))
		return r;
	if (request->selection.range.end_ms)
		return request_fail(
			request, 400, PERFD_ERROR_BAD_REQUEST,
			"seconds are those to come; give them or a range, but not both");
	end_ms = start_ms + seconds * MS_PER_S;
	if (seconds > SHORT_WAIT_S) {
		start_ms -= start_ms % LONG_STEP_MS;
		end_ms -= end_ms % LONG_STEP_MS;
	}
	request->selection.range = (struct span){ start_ms, end_ms };
	request->arrived_ns = now_ns(CLOCK_MONOTONIC) + (end_ms + ARRIVAL_MS) * NS_PER_MS -
			      now_ns(CLOCK_REALTIME);
	return 0;
}

int handle_pprof(struct request *request)
{
	int r = request->has_waited ? 0 : await_seconds(request);

	if (r == 0 && now_ns(CLOCK_MONOTONIC) < request->arrived_ns)
		return REQUEST_WAIT;
	return r ?: request_answer(request, WITH_STACKS, render);
}
