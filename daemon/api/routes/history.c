/* A selection's totals over time. */
#include "api/answer.h"
#include "api/fields.h"
#include "api/routes.h"
#include "api/selecting.h"
#include "duration.h"
#include "protocol.h"
#include "query/timeline.h"

#define WINDOW_STEPS 60
#define RANGE_STEPS 720
#define GROUPS_DEFAULT 10
#define GROUPS_MAX 100

static void free_timeline(void *timeline)
{
	timeline_deinit(timeline);
	free(timeline);
}

static int parse_step(struct request *request, int64_t length_ms, int64_t *step_ms)
{
	const char *text = request_text(request, "step");

	if (!text)
		return 0;
	if (duration_parse(text, MS_PER_S, UINT32_MAX * MS_PER_S, step_ms) < 0 ||
	    *step_ms % MS_PER_S != 0 || length_ms / *step_ms >= PERFD_LIMIT_MAX)
		return request_fail(
			request, 400, PERFD_ERROR_BAD_REQUEST,
			"step is \"%.40s\", but must be whole seconds, such as 10s or 1d, "
			"and give fewer than %d points. The units are " DURATION_UNITS,
			text, PERFD_LIMIT_MAX);
	return 0;
}

/* Chooses the steps, and widens the selection's range to whole ones. */
static int plan_steps(struct request *request, struct timeline *timeline)
{
	const char *window = request_text(request, "window");
	struct span *range = &request->selection.range;
	CLEANUP(query_deinit) struct query query = {};
	int64_t window_ms = window ? PERFD_WINDOW_MAX_S * MS_PER_S : MS_PER_MINUTE;
	int64_t length_ms;
	int r;

	if (window)
		duration_parse(window, MS_PER_S, window_ms, &window_ms);
	if (window || !range->end_ms) {
		*range = request_window(request, window_ms);
		timeline->step_ms = step_for(window_ms, WINDOW_STEPS);
	}
	r = query_init_range(&query, request->store, &request->selection);
	length_ms = query.covered.end_ms - query.covered.start_ms;
	timeline->step_ms = timeline->step_ms ?: step_for(length_ms, RANGE_STEPS);
	r = r ?: parse_step(request, length_ms, &timeline->step_ms);
	if (r < 0 || (length_ms == 0 && query.covered.end_ms != query.now_ms))
		return r;

	timeline->start_ms = query.covered.start_ms / timeline->step_ms * timeline->step_ms;
	timeline->n_points =
		MAX(howmany(query.covered.end_ms - timeline->start_ms, timeline->step_ms), 1);
	*range = (struct span){ timeline->start_ms,
				timeline_step(timeline, timeline->n_points).start_ms };
	return 0;
}

static int plan(struct request *request)
{
	struct timeline *timeline = request->state = calloc(1, sizeof(*timeline));
	uint64_t max_groups = GROUPS_DEFAULT;
	size_t by = BY_COMM;
	int r;

	request->free_state = free_timeline;
	if (!timeline)
		return -ENOMEM;
	r = request_choice(request, "by", grouping_names, N_GROUPINGS, &by)
		    ?: request_number(request, "limit", 0, GROUPS_MAX, &max_groups);
	timeline->by = by;
	timeline->max_groups = request_text(request, "by") ? max_groups : 0;
	return r ?: plan_steps(request, timeline);
}

/* While perfd did not run, nothing was measured. */
static bool is_gap(const struct query *query, const struct timeline *timeline, size_t point)
{
	return timeline->n_points > 1 && counts_all_samples(&timeline->points[point]) == 0 &&
	       query_sampled_ms(query, timeline_step(timeline, point)) == 0;
}

static void reply_point(struct reply *reply, const struct query *query,
			const struct timeline *timeline, size_t point)
{
	static const char *const keys[] = { "samples", "kernel_samples", "cpu_ns", "branches" };

	reply_begin_object(reply, NULL);
	reply_number(reply, "time_ms", timeline_step(timeline, point).start_ms);
	reply_number(reply, "sampled_ms", query_sampled_ms(query, timeline_step(timeline, point)));
	if (is_gap(query, timeline, point)) {
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
			reply_null(reply, keys[i]);
	} else {
		reply_samples(reply, &timeline->points[point], query->measured);
		reply_branches(reply, "branches", &timeline->points[point], query->measured);
	}
	reply_end_object(reply);
}

static void reply_line(struct reply *reply, const struct query *query,
		       const struct timeline *timeline, const struct timeline_line *line)
{
	const struct groups *groups = &timeline->groups;

	reply_begin_object(reply, NULL);
	reply_string(reply, "name",
		     texts_get(&groups->names, groups_get(groups, line->group)->name));
	reply_begin_array(reply, "samples");
	for (size_t i = 0; i < timeline->n_points; i++)
		reply_number_if(reply, NULL, !is_gap(query, timeline, i), line->n_samples[i]);
	reply_end_array(reply);
	reply_begin_array(reply, "cpu_ns");
	for (size_t i = 0; i < timeline->n_points; i++)
		reply_number_if(reply, NULL,
				query->measured & MEASURED_CPU_NS && !is_gap(query, timeline, i),
				line->cpu_ns[i]);
	reply_end_array(reply);
	reply_end_object(reply);
}

static int render(struct request *request)
{
	struct timeline *timeline = request->state;
	struct reply *reply = &request->reply;
	struct query *query = &request->query;
	struct span covered = query->covered;
	int r = timeline_fill(timeline, query);

	if (r < 0)
		return r;

	/* An epoch that reaches past either end has given only its share. */
	query->covered = covered;
	reply_coverage(reply, query);
	reply_number(reply, "step_ms", timeline->step_ms);
	reply_begin_array(reply, "points");
	for (size_t i = 0; i < timeline->n_points; i++)
		reply_point(reply, query, timeline, i);
	reply_end_array(reply);

	reply_begin_array(reply, "groups");
	for (size_t i = 0; i < timeline->n_lines; i++)
		reply_line(reply, query, timeline, &timeline->lines[i]);
	reply_end_array(reply);
	return 0;
}

int handle_history(struct request *request)
{
	if (request_awaits_disk(request) && !request->state)
		return REQUEST_WAIT;
	return (request->state ? 0 : plan(request)) ?: request_answer(request, 0, render);
}
