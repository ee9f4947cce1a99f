/* /v1/functions: a selection's samples and branches, by function. */
#include "query/functions.h"

#include "api/answer.h"
#include "api/fields.h"
#include "api/ranking.h"
#include "api/routes.h"

static const char *const sorts[] = { "samples", "total_samples", "branches", "unpredictable",
				     "name" };
enum {
	SORT_SAMPLES,
	SORT_TOTAL_SAMPLES,
	SORT_BRANCHES,
	SORT_UNPREDICTABLE,
	SORT_NAME
};

static void rank(struct ranking *ranking, const struct function_list *list)
{
	for (uint32_t i = 1; i < list->labels.n; i++) {
		const struct label *label = labels_get(&list->labels, i);
		const struct function_row *row = &list->rows[i];
		struct ranked ranked = { .key = row->n_samples,
					 .tie = ~row->n_branches,
					 .item = row };

		if (ranking->sort == SORT_NAME)
			ranked.name = label->name;
		else if (ranking->sort == SORT_TOTAL_SAMPLES)
			ranked = (struct ranked){ NULL, row->n_total_samples, i, row };
		else if (ranking->sort == SORT_BRANCHES)
			ranked = (struct ranked){ NULL, row->n_branches, ~row->n_samples, row };
		else if (ranking->sort == SORT_UNPREDICTABLE)
			ranked.key = miss_time_rank(function_row_miss_time(row));
		if (function_list_has(list, i) &&
		    (ranking_finds(ranking, label->name) || ranking_finds(ranking, label->module)))
			ranking_add(ranking, ranked);
	}
}

static void reply_row(struct reply *reply, const struct function_list *list,
		      const struct function_row *row, unsigned int measured)
{
	reply_begin_object(reply, NULL);
	reply_label(reply, labels_get(&list->labels, row - list->rows));
	reply_samples(reply, row->counts, measured);
	reply_number(reply, "total_samples", row->n_total_samples);
	reply_number_if(reply, "total_cpu_ns", measured & MEASURED_CPU_NS, row->total_cpu_ns);
	reply_branches(reply, "branches", row->counts, measured);
	reply_end_object(reply);
}

static int render(struct request *request)
{
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(function_list_deinit) struct function_list list = {};
	CLEANUP(freep) struct counts *counts = NULL;
	struct reply *reply = &request->reply;
	int r = ranking_init(&ranking, request, sorts, ARRAY_SIZE(sorts))
			?: query_profile(&request->query, WITH_ALL, false, &profile)
			?: function_list_init(&list, &profile);

	if (r != 0)
		return r;
	rank(&ranking, &list);
	reply_subject(request);
	ranking_finish(&ranking, reply);
	reply_samples(reply, &profile.total, request->query.measured);
	reply_branches(reply, "total", &profile.total, request->query.measured);
	reply_hint(reply, &profile);

	/* The full counts are large, so only the rows that are listed get them. */
	counts = calloc(ranking.n_rows + 1, sizeof(*counts));
	if (!counts)
		return -ENOMEM;
	for (size_t i = 0; i < ranking.n_rows; i++)
		((struct function_row *)ranking.rows[i].item)->counts = &counts[i];
	function_list_count(&list);

	reply_begin_array(reply, "functions");
	for (size_t i = 0; i < ranking.n_rows; i++)
		reply_row(reply, &list, ranking.rows[i].item, request->query.measured);
	reply_end_array(reply);
	return 0;
}

int handle_functions(struct request *request)
{
	return request_answer(request, WITH_ALL, render);
}
