#include "api/routes.h"

#define WINDOW_DEFAULT_S 60

int handle_history(struct request *request)
{
	struct pipeline *pipeline = request->pipeline;
	const struct process *process = request->process;
	const struct tally *tally = process ? process_tally(process) : &pipeline->stats.tally;
	struct reply *reply = &request->reply;
	struct window window;
	uint64_t step;
	int r;

	r = request_window(request, WINDOW_DEFAULT_S, &window);
	if (r < 0)
		return r;
	step = history_step(window.length_s);
	reply_window(request, &window);
	reply_number(reply, "step_ms", step * 1000);

	reply_begin_list(reply, "points");
	for (uint64_t second = window.start_s; second * NS_PER_S <= window.now_ns; second += step) {
		struct counts counts =
			*history_before(&tally->history, &tally->total, second + step);

		/* Nothing was measured before perfd started. */
		if ((second + step) * NS_PER_S <= pipeline->start_ns)
			continue;
		counts_subtract(&counts, history_before(&tally->history, &tally->total, second));
		reply_begin_row(reply);
		reply_number(reply, "time_ms", pipeline_time_ms(pipeline, second * NS_PER_S));
		reply_samples(reply, &counts, &pipeline->stats.measured);
		reply_branches(reply, "branches", &counts, &pipeline->stats.measured);
		reply_end_row(reply);
	}
	reply_end_list(reply);
	return 0;
}
