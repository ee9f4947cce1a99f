/* The call tree of a selection, or of one function's callers or callees. */
#include "api/answer.h"
#include "api/fields.h"
#include "api/routes.h"
#include "profile/tree.h"
#include "protocol.h"

#define NODES_DEFAULT 1000

/* Makes @tree the part that is around the function that the request names, if it names one. */
static int narrow(struct request *request, const struct labels *labels, struct tree *tree)
{
	const char *callers = request_text(request, "callers");
	const char *function = callers ?: request_text(request, "callees");
	CLEANUP(freep) bool *is_chosen = calloc(labels->n, sizeof(*is_chosen));
	CLEANUP(tree_deinit) struct tree whole = {};
	uint64_t offset = 0;
	int r = is_chosen ? request_address(request, "offset", &offset) : -ENOMEM;

	if (r < 0 || !function)
		return r;
	for (uint32_t i = 1; i < labels->n; i++)
		is_chosen[i] = label_matches(labels_get(labels, i), function,
					     request_text(request, "module")) &&
			       (!offset || labels_get(labels, i)->offset == offset);

	whole = *tree;
	r = tree_init_around(tree, &whole, is_chosen, callers);
	return r == 0 && tree->nodes.n == 1 ? request_fail_no_function(request, function) : r;
}

static void reply_node(struct reply *reply, const struct node *node, const uint32_t *places,
		       const uint32_t *functions)
{
	reply_begin_object(reply, NULL);
	reply_number_if(reply, "parent", node->parent > 0, places[node->parent]);
	reply_number(reply, "function", functions[node->label] - 1);
	reply_number(reply, "samples", node->n_samples);
	reply_number(reply, "total_samples", node->n_total_samples);
	reply_end_object(reply);
}

static int reply_tree(struct reply *reply, const struct tree *tree, const struct labels *labels,
		      size_t limit)
{
	CLEANUP(freep)
	uint32_t *functions = calloc(labels->n, sizeof(uint32_t)); /* Index plus 1. */
	CLEANUP(freep) uint32_t *places = calloc(tree->nodes.n, sizeof(uint32_t));
	CLEANUP(freep) uint32_t *order = NULL;
	size_t n, n_functions = 0;

	if (!functions || !places || tree_order(tree, limit, &order, &n) < 0)
		return -ENOMEM;
	reply_number(reply, "matched", tree->nodes.n - 1);
	reply_bool(reply, "truncated", n < tree->nodes.n - 1);

	reply_begin_array(reply, "functions");
	for (size_t i = 0; i < n; i++) {
		uint32_t label = tree_node(tree, order[i])->label;

		places[order[i]] = i;
		if (functions[label])
			continue;
		functions[label] = ++n_functions;
		reply_begin_object(reply, NULL);
		reply_label(reply, labels_get(labels, label));
		reply_bool(reply, "missing", labels_get(labels, label)->is_mark);
		reply_end_object(reply);
	}
	reply_end_array(reply);

	reply_begin_array(reply, "nodes");
	for (size_t i = 0; i < n; i++)
		reply_node(reply, tree_node(tree, order[i]), places, functions);
	reply_end_array(reply);
	return 0;
}

static int render(struct request *request)
{
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(labels_deinit) struct labels labels = {};
	CLEANUP(tree_deinit) struct tree tree = {};
	uint64_t limit = NODES_DEFAULT;
	int r = request_number(request, "limit", 0, PERFD_NODES_MAX, &limit)
			?: query_profile(&request->query, WITH_STACKS, false, &profile)
			?: labels_init(&labels, &profile) ?: tree_init(&tree, &labels)
			?: narrow(request, &labels, &tree);

	if (r != 0)
		return r;
	reply_subject(request);
	reply_samples(&request->reply, &profile.total, request->query.measured);
	reply_hint(&request->reply, &profile);
	return reply_tree(&request->reply, &tree, &labels, limit);
}

int handle_stacks(struct request *request)
{
	if (request_text(request, "callers") && request_text(request, "callees"))
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "give callers or callees, not both");
	return request_answer(request, WITH_STACKS, render);
}
