/* A process's regions: the totals of its libperfd timers. */
#include "api/ranking.h"
#include "api/routes.h"

/* A region may be used with any number of counter groups. Past this, the reply is `incomplete`. */
#define COUNTERS_SHOWN_MAX (4 * PERFD_COUNTERS_MAX)

static const char *const sorts[] = { "total_ns", "self_ns", "count", "max_ns", "name" };

static void rank(struct ranking *ranking, const struct image_row *rows, size_t n_rows)
{
	for (size_t i = 0; i < n_rows; i++) {
		const struct perfd_totals *totals = &rows[i].totals;

		/* The rows come ordered by name, so their index breaks ties and sorts by name. */
		const uint64_t keys[ARRAY_SIZE(sorts)] = { totals->total_ns, totals->self_ns,
							   totals->count,
							   totals->count ? totals->max_ns : 0, 0 };

		ranking_add(
			ranking,
			(struct ranked){ .key = keys[ranking->sort], .tie = i, .item = &rows[i] });
	}
}

static void reply_time(struct reply *reply, const char *key, uint64_t time_ns)
{
	reply_number_if(reply, key, time_ns != PERFD_UNAVAILABLE, time_ns);
}

static void reply_row(struct reply *reply, const struct image_row *row)
{
	reply_begin_object(reply, NULL);
	reply_string(reply, "name", row->name);
	reply_string(reply, "location", *row->location ? row->location : NULL);
	reply_number(reply, "count", row->totals.count);
	reply_time(reply, "total_ns", row->totals.total_ns);
	reply_time(reply, "self_ns", row->totals.self_ns);
	reply_time(reply, "min_ns", row->totals.min_ns);
	reply_time(reply, "mean_ns", row->totals.mean_ns);
	reply_time(reply, "p50_ns", row->totals.p50_ns);
	reply_time(reply, "p90_ns", row->totals.p90_ns);
	reply_time(reply, "p99_ns", row->totals.p99_ns);
	reply_time(reply, "max_ns", row->totals.max_ns);

	reply_begin_array(reply, "counters");
	for (size_t i = 0; i < MIN(row->n_counters, COUNTERS_SHOWN_MAX); i++) {
		const struct counter_record *counter = &row->counters[i];

		reply_begin_object(reply, NULL);
		reply_string(reply, "name", counter->name);
		reply_number(reply, "count", counter->count);
		reply_number_if(reply, "total", counter->count > 0, counter->total);
		reply_end_object(reply);
	}
	reply_end_array(reply);
	reply_end_object(reply);
}

static int reply_regions(struct request *request, struct ranking *ranking,
			 const struct image_header *merged)
{
	size_t n_rows;
	CLEANUP(freep) struct image_row *rows = perfd_image_rows(merged, &n_rows);
	struct reply *reply = &request->reply;
	bool is_incomplete = merged->incomplete;

	if (!rows)
		return -ENOMEM;
	rank(ranking, rows, n_rows);
	for (size_t i = 0; i < n_rows; i++)
		is_incomplete |= rows[i].n_counters > COUNTERS_SHOWN_MAX;

	reply_number(reply, "pid", request->process->pid);
	ranking_finish(ranking, reply);
	reply_number(reply, "dropped", merged->dropped);
	reply_bool(reply, "incomplete", is_incomplete);
	reply_begin_array(reply, "regions");
	for (size_t i = 0; i < ranking->n_rows; i++)
		reply_row(reply, ranking->rows[i].item);
	reply_end_array(reply);
	return 0;
}

int handle_regions(struct request *request)
{
	uid_t caller = request_sees_all(request) ? 0 : request->caller.uid;
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	CLEANUP(freep) struct image_header *merged = NULL;
	struct process *process = request->process;
	int r = ranking_init(&ranking, request, sorts, ARRAY_SIZE(sorts));

	if (r < 0 || !process)
		return r ?: request_fail_no_process(request);

	/* The beacon may have been mapped before perfd started, or its mmap record lost. */
	if (process->stale && !request->has_waited)
		process_scan(process, request->arrived_ns);
	if (regions_may_show(process, caller) &&
	    (process->scan.active || !regions_refresh(process, request->arrived_ns)))
		return REQUEST_WAIT;

	r = regions_merge(process, caller, &merged);
	if (r == -EACCES)
		return request_fail_not_owner(request, process->pid, "see its regions");
	return r ?: reply_regions(request, &ranking, merged);
}
