/* The call tree of a selection, or of one function's callers or callees. */
#include "api/answer.h"
#include "api/fields.h"
#include "api/outline.h"
#include "api/routes.h"
#include "protocol.h"

#define NODES_DEFAULT 1000

/* With `callers` or `callees`, replaces @tree by the tree of that function's callers or callees. */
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

static int render(struct request *request)
{
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(labels_deinit) struct labels labels = {};
	CLEANUP(tree_deinit) struct tree tree = {};
	struct outline outline = { .tree = &tree, .limit = NODES_DEFAULT };
	int r = request_number(request, "limit", 0, PERFD_NODES_MAX, &outline.limit)
			?: request_flag(request, "compact", &outline.is_compact)
			?: query_profile(&request->query, WITH_STACKS, false, &profile)
			?: labels_init(&labels, &profile) ?: tree_init(&tree, &labels)
			?: narrow(request, &labels, &tree);

	if (r != 0)
		return r;
	reply_subject(request);
	reply_samples(&request->reply, &profile.total, request->query.measured);
	reply_hint(&request->reply, &profile);
	outline.labels = labels.items;
	outline.n_labels = labels.n;
	return reply_outline(&request->reply, &outline);
}

int handle_stacks(struct request *request)
{
	if (request_text(request, "callers") && request_text(request, "callees"))
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "give callers or callees, not both");
	return request_answer(request, WITH_STACKS, render);
}
