/* /v1/code: the samples and branches of one function or module, by address. */
#include "query/code.h"

#include "api/answer.h"
#include "api/fields.h"
#include "api/routes.h"
#include "protocol.h"

static void reply_jitdump(struct reply *reply, const struct table *table, uint64_t location)
{
	const struct fact *fact = table_find_fact(table, location, FACT_JITDUMP);

	reply_string(reply, "jitdump", fact ? table_text(table, fact->text) : NULL);
	reply_number_if(reply, "jitdump_position", fact, fact ? fact->number : 0);
}

static void reply_place(struct request *request, struct code_view *view)
{
	const struct table *table = view->list.labels.profile->table;
	const struct label *label =
		view->label ? labels_get(&view->list.labels, view->label) : NULL;
	const struct object *object = view->object;
	bool in_file = object->kind == OBJECT_FILE;
	struct reply *reply = &request->reply;
	char hex[BUILD_ID_TEXT_SIZE];

	reply_string(reply, "function", label ? label->name : NULL);
	reply_string(reply, "module", label ? label->module : object_module(table, object));
	reply_bool(reply, "jit", !in_file && label && label->jit);
	reply_number_if(reply, "jit_pid", object->pid > 0, object->pid);
	reply_string(reply, "path", in_file ? table_text(table, object->path) : NULL);
	reply_string(reply, "build_id",
		     object->build_id.size > 0 ? build_id_format(&object->build_id, hex) : NULL);
	reply_string(reply, "architecture",
		     *request->query.architecture ? request->query.architecture : NULL);
	reply_address(reply, "start", code_view_address(view, view->location));
	reply_number(reply, "size", view->size);
	reply_address_if(reply, "file_offset", in_file, location_offset(view->location));
	reply_jitdump(reply, table, view->location);
}

static void reply_counts(struct reply *reply, const char *key, const struct code_counts *counts,
			 bool are_ranges)
{
	reply_begin_array(reply, key);
	for (size_t i = 0; i < counts->n; i++) {
		reply_begin_object(reply, NULL);
		reply_address(reply, are_ranges ? "start" : "address", counts->items[i].address);
		if (are_ranges)
			reply_address(reply, "end", counts->items[i].end);
		reply_number(reply, "count", counts->items[i].count);
		reply_end_object(reply);
	}
	reply_end_array(reply);
}

static void reply_own_branches(struct request *request, struct code_view *view)
{
	struct labels *labels = &view->list.labels;

	reply_begin_array(&request->reply, "branches");
	for (size_t i = 0; i < view->list.n_branches; i++) {
		const struct branch_total *branch = &view->list.branches[i];

		reply_branch(request, labels, branch, code_view_address(view, branch->from),
			     code_view_is_of(view, branch->to)
				     ? code_view_address(view, branch->to)
				     : profile_address(labels->profile, branch->to));
	}
	reply_end_array(&request->reply);
}

static int render(struct request *request)
{
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(code_view_deinit) struct code_view view = {};
	struct reply *reply = &request->reply;
	struct code_wanted wanted = {
		.function = request_text(request, "function"),
		.module = request_text(request, "module"),
		.with_kernel = request->selection.sees_all,
	};
	int r = request_address(request, "offset", &wanted.offset)
			?: query_profile(&request->query, WITH_ALL, true, &profile)
			?: code_view_init(&view, &profile, &wanted);

	if (r == -ENOENT)
		return request_fail_no_function(request, wanted.function ?: wanted.module);
	if (r != 0)
		return r;

	reply_subject(request);
	reply_place(request, &view);
	reply_counts(reply, "samples", &view.samples, false);
	reply_counts(reply, "ranges", &view.ranges, true);
	if (request->query.measured & MEASURED_NOT_TAKEN)
		reply_counts(reply, "not_taken", &view.not_taken, false);
	else
		reply_null(reply, "not_taken");
	reply_own_branches(request, &view);
	return 0;
}

int handle_code(struct request *request)
{
	if (!request_text(request, "function") && !request_text(request, "module"))
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "give a function, a module, or both");
	return request_answer(request, WITH_ALL, render);
}
