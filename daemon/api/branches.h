/* What the routes that show edges share. */
#pragma once

#include "api/request.h"
#include "stats/branch_list.h"

/* The branches of the request's process that its caller may see, and their names. */
struct branch_view {
	struct function_index index;
	struct branch_list list;
};

/* Returns what a handler does, REQUEST_WAIT included. The caller must own the process. */
int branch_view_init(struct branch_view *view, struct request *request);
void branch_view_deinit(struct branch_view *view);

/* One row of a list of branches. */
void reply_branch(struct request *request, struct branch_view *view,
		  const struct branch_total *branch);
