#include "api/branches.h"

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

int branch_view_init(struct branch_view *view, struct request *request)
{
	if (request_waits_for_names(request))
		return REQUEST_WAIT;
	view->index = function_index_make(request->process, false);
	return branch_list_init(&view->list, &view->index, request_is_privileged(request));
}

void branch_view_deinit(struct branch_view *view)
{
	branch_list_deinit(&view->list);
	function_index_deinit(&view->index);
}

/* @keys are those of the function, the offset and the module. */
static void reply_end(struct reply *reply, const char *const keys[3], struct place place,
		      uint64_t address)
{
	const struct function *function = place.function;

	reply->failed |= !function;
	if (!function)
		return;
	reply_string(reply, keys[0], function->name);
	if (function->name)
		reply_number(reply, keys[1], address - place.start);
	else if (place.code && !function->jit && place.code->kind != CODE_KERNEL)
		reply_number(reply, keys[1], code_file_offset(place.code, address));
	else
		reply_null(reply, keys[1]);
	reply_string(reply, keys[2], function->module);
}

void reply_branch(struct request *request, struct branch_view *view,
		  const struct branch_total *branch)
{
	static const char *const from_keys[] = { "from_function", "from_offset", "from_module" };
	static const char *const to_keys[] = { "to_function", "to_offset", "to_module" };
	const struct measured *measured = &request->pipeline->stats.measured;
	const struct edge *edge = branch->edge;
	struct reply *reply = &request->reply;

	reply_begin_row(reply);
	reply_address(reply, "from", edge->from);
	reply_address(reply, "to", edge->to);
	reply_string(reply, "type", branch_type_name(branch_total_type(branch), measured));
	reply_number(reply, "count", branch->count);
	reply_end(reply, from_keys, function_index_from(&view->index, edge), edge->from);
	reply_end(reply, to_keys, function_index_to(&view->index, edge), edge->to);
	reply_number_if(reply, "not_taken",
			measured->not_taken && branch_total_type(branch) == BRANCH_COND,
			branch->not_taken);
	reply_number(reply, "site_count", branch->site_count);
	reply_number_if(reply, "mispredicted", measured->mispredictions, branch->mispredicted);
	reply_number_if(reply, "cycles", measured->cycles, branch->cycles);
	reply_end_row(reply);
}

static uint64_t sort_key(const struct branch_total *branch, size_t sort,
			 const struct measured *measured)
{
	switch (sort) {
	case SORT_MISPREDICTED:
		return branch->mispredicted;
	case SORT_CYCLES:
		return branch->cycles;
	case SORT_FROM:
		return ~branch->edge->from;
	case SORT_UNPREDICTABLE:
		if (measured->mispredictions)
			return branch->mispredicted;

		/* A return goes to many places, but the CPU keeps a stack of them. */
		return branch_total_type(branch) == BRANCH_RET ? 0 : branch_total_surprises(branch);
	default:
		return branch->count;
	}
}

static int request_type(struct request *request, size_t *type)
{
	const char *names[N_BRANCH_TYPES];

	for (size_t i = 0; i < N_BRANCH_TYPES; i++)
		names[i] = branch_type_name(i, &request->pipeline->stats.measured);
	return request_choice(request, "type", names, N_BRANCH_TYPES, type);
}

/* The taken branches that count in the totals, but no longer by address. */
static uint64_t count_dropped(const struct process *process)
{
	uint64_t n = process_tally(process)->total.of[COUNT_TAKEN];

	for (size_t i = 0; i < process_n_edges(process); i++) {
		const struct edge *edge = process_edge(process, i);

		n -= edge->folded || (edge->kind & KIND_OTHER) ? 0 : edge->count;
	}
	return n;
}

int handle_branches(struct request *request)
{
	const struct measured *measured = &request->pipeline->stats.measured;
	const char *function = request_text(request, "function");
	const char *module = request_text(request, "module");
	CLEANUP(branch_view_deinit) struct branch_view view = {};
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	struct reply *reply = &request->reply;
	size_t type = N_BRANCH_TYPES;
	int r;

	r = ranking_init(&ranking, request, sorts, ARRAY_SIZE(sorts))
		    ?: request_type(request, &type) ?: branch_view_init(&view, request);
	if (r != 0)
		return r;

	for (size_t i = 0; i < view.list.n_branches; i++) {
		const struct branch_total *branch = &view.list.branches[i];

		if ((type == N_BRANCH_TYPES || type == branch_total_type(branch)) &&
		    (!function || streq(branch->from->name ?: "", function)) &&
		    (!module || streq(branch->from->module ?: "", module)))
			ranking_add(&ranking,
				    (struct ranked){
					    .key = sort_key(branch, ranking.sort, measured),
					    .tie = ~branch->count,
					    .item = branch,
				    });
	}

	reply_number(reply, "pid", request->process->pid);
	ranking_finish(&ranking, reply);
	reply_branches(reply, "total", &process_tally(request->process)->total, measured);
	reply_number(reply, "dropped", count_dropped(request->process));
	reply_begin_list(reply, "branches");
	for (size_t i = 0; i < ranking.n_rows; i++)
		reply_branch(request, &view, ranking.rows[i].item);
	reply_end_list(reply);
	return 0;
}

static int compare_calls(const void *left, const void *right)
{
	const struct branch_total *a = left, *b = right;

	return COMPARE(a->from->number, b->from->number) ?: COMPARE(a->to->number, b->to->number);
}

/* A jump to the start of another function is a tail call, or a PLT stub's. */
static bool is_call(struct branch_view *view, const struct branch_total *branch)
{
	enum branch_type type = branch_total_type(branch);

	if (type == BRANCH_CALL || type == BRANCH_IND_CALL || type == BRANCH_COND_CALL)
		return true;
	return type != BRANCH_RET && branch->from != branch->to && branch->to->name &&
	       function_index_to(&view->index, branch->edge).start == branch->edge->to;
}

/* Reduces the view's list to one entry for each caller and callee. */
static void keep_calls(struct branch_view *view)
{
	struct branch_total *calls = view->list.branches;
	size_t n = 0, n_merged = 0;

	for (size_t i = 0; i < view->list.n_branches; i++)
		if (is_call(view, &calls[i]))
			calls[n++] = calls[i];
	qsort(calls, n, sizeof(*calls), compare_calls);

	for (size_t i = 0; i < n; i++)
		if (n_merged > 0 && compare_calls(&calls[n_merged - 1], &calls[i]) == 0)
			calls[n_merged - 1].count += calls[i].count;
		else
			calls[n_merged++] = calls[i];
	view->list.n_branches = n_merged;
}

int handle_calls(struct request *request)
{
	CLEANUP(branch_view_deinit) struct branch_view view = {};
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	struct reply *reply = &request->reply;
	int r;

	r = ranking_init(&ranking, request, sorts, 1) ?: branch_view_init(&view, request);
	if (r != 0)
		return r;

	keep_calls(&view);
	for (size_t i = 0; i < view.list.n_branches; i++)
		ranking_add(&ranking, (struct ranked){ .key = view.list.branches[i].count,
						       .tie = i,
						       .item = &view.list.branches[i] });

	reply_number(reply, "pid", request->process->pid);
	ranking_finish(&ranking, reply);
	reply_begin_list(reply, "calls");
	for (size_t i = 0; i < ranking.n_rows; i++) {
		const struct branch_total *call = ranking.rows[i].item;

		reply_begin_row(reply);
		reply_string(reply, "caller", call->from->name);
		reply_string(reply, "caller_module", call->from->module);
		reply_string(reply, "callee", call->to->name);
		reply_string(reply, "callee_module", call->to->module);
		reply_number(reply, "count", call->count);
		reply_end_row(reply);
	}
	reply_end_list(reply);
	return 0;
}
