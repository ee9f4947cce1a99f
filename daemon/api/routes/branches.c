/* The routes that list taken branches, and the calls among them. */
#include "api/answer.h"
#include "api/fields.h"
#include "api/ranking.h"
#include "api/routes.h"

static const char *const sorts[] = { "count", "mispredicted", "cycles", "from", "unpredictable" };
enum {
	SORT_COUNT,
	SORT_MISPREDICTED,
	SORT_CYCLES,
	SORT_FROM,
	SORT_UNPREDICTABLE
};

static uint64_t sort_key(const struct profile *profile, const struct branch_total *branch,
			 size_t sort)
{
	switch (sort) {
	case SORT_MISPREDICTED:
		return branch->mispredicted;
	case SORT_CYCLES:
		return branch->cycles;
	case SORT_FROM:
		return ~profile_address(profile, branch->from);
	case SORT_UNPREDICTABLE:
		return branch_total_miss_rank(branch);
	default:
		return branch->count;
	}
}

static int request_type(struct request *request, size_t *type)
{
	const char *names[N_BRANCH_TYPES];

	for (size_t i = 0; i < N_BRANCH_TYPES; i++)
		names[i] = branch_type_name(i, request->query.measured);
	return request_choice(request, "type", names, N_BRANCH_TYPES, type);
}

static int list_branches(struct request *request, unsigned int parts, struct profile *profile,
			 struct branch_list *list)
{
	return query_profile(&request->query, parts, true, profile)
		       ?: branch_list_init(list, profile, request->selection.sees_all);
}

static int render_branches(struct request *request)
{
	const char *function = request_text(request, "function");
	const char *module = request_text(request, "module");
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(branch_list_deinit) struct branch_list list = {};
	struct reply *reply = &request->reply;
	size_t type = N_BRANCH_TYPES;
	uint64_t offset = 0;
	int r = ranking_init(&ranking, request, sorts, ARRAY_SIZE(sorts))
			?: request_address(request, "offset", &offset)
			?: request_type(request, &type) ?: list_branches(request, WITH_ALL, &profile, &list);

	if (r != 0)
		return r;
	for (size_t i = 0; i < list.n_branches; i++) {
		const struct branch_total *branch = &list.branches[i];
		uint64_t key = sort_key(&profile, branch, ranking.sort);
		const struct label *from = labels_get(&list.labels, branch->from_label);

		if ((type == N_BRANCH_TYPES || type == branch->type) &&
		    label_matches(from, function, module) && (!offset || from->offset == offset))
			ranking_add(&ranking, (struct ranked){ NULL, key, ~branch->count, branch });
	}

	reply_subject(request);
	ranking_finish(&ranking, reply);
	reply_branches(reply, "total", &profile.total, request->query.measured);
	reply_number(reply, "dropped", profile_dropped_branches(&profile));
	reply_begin_array(reply, "branches");
	for (size_t i = 0; i < ranking.n_rows; i++) {
		const struct branch_total *branch = ranking.rows[i].item;

		reply_branch(request, &list.labels, branch, profile_address(&profile, branch->from),
			     profile_address(&profile, branch->to));
	}
	reply_end_array(reply);
	return 0;
}

int handle_branches(struct request *request)
{
	return request_answer(request, WITH_ALL, render_branches);
}

static void reply_call(struct reply *reply, const struct labels *labels,
		       const struct branch_total *call)
{
	reply_begin_object(reply, NULL);
	reply_call_ends(reply, labels_get(labels, call->from_label),
			labels_get(labels, call->to_label));
	reply_number(reply, "count", call->count);
	reply_end_object(reply);
}

static int render_calls(struct request *request)
{
	const char *function = request_text(request, "function");
	const char *module = request_text(request, "module");
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(branch_list_deinit) struct branch_list list = {};
	struct reply *reply = &request->reply;
	int r = ranking_init(&ranking, request, sorts, 1)
			?: list_branches(request, WITH_EDGES, &profile, &list);

	if (r != 0)
		return r;
	branch_list_keep_calls(&list);
	for (size_t i = 0; i < list.n_branches; i++) {
		const struct branch_total *call = &list.branches[i];

		if (label_matches(labels_get(&list.labels, call->from_label), function, module) ||
		    label_matches(labels_get(&list.labels, call->to_label), function, module))
			ranking_add(&ranking, (struct ranked){ NULL, call->count, i, call });
	}

	reply_subject(request);
	ranking_finish(&ranking, reply);
	reply_begin_array(reply, "calls");
	for (size_t i = 0; i < ranking.n_rows; i++)
		reply_call(reply, &list.labels, ranking.rows[i].item);
	reply_end_array(reply);
	return 0;
}

int handle_calls(struct request *request)
{
	return request_answer(request, WITH_EDGES, render_calls);
}
