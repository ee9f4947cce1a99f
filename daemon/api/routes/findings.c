/* /v1/findings. For another user's process, it gives only what follows from the totals. */
#include "findings/findings.h"

#include "api/answer.h"
#include "api/fields.h"
#include "api/routes.h"

/* What a client needs to find the source line, which is read with the user's rights. */
static void reply_place(struct reply *reply, struct profile *profile, uint64_t location)
{
	const struct object *object = table_object_at(profile->table, location);
	bool is_file = object->kind == OBJECT_FILE;
	char text[BUILD_ID_TEXT_SIZE];

	reply_begin_object(reply, "place");
	reply_string(reply, "function", profile_name(profile, profile_function(profile, location)));
	reply_string(reply, "module", object_module(profile->table, object));
	reply_string(reply, "path", is_file ? table_text(profile->table, object->path) : NULL);
	reply_string(reply, "build_id",
		     object->build_id.size > 0 ? build_id_format(&object->build_id, text) : NULL);
	reply_address_if(reply, "file_offset", is_file, location_offset(location));
	reply_end_object(reply);
}

static void reply_finding(struct reply *reply, struct profile *profile,
			  const struct finding *finding)
{
	reply_begin_object(reply, NULL);
	reply_string(reply, "kind", finding->kind);
	reply_bool(reply, "estimate", finding->estimate);
	reply_real(reply, "cost_share", finding->cost_share);
	reply_string(reply, "text", finding->text);
	reply_string(reply, "next_step", finding->next_step);
	reply_string(reply, "command", finding->command);
	if (finding->location)
		reply_place(reply, profile, finding->location);
	else
		reply_null(reply, "place");
	reply_end_object(reply);
}

/* After a merge of the caller's own code: whether the selection has none of that. */
static bool has_only_totals(const struct request *request)
{
	return !request->selection.sees_all && !request->query.has_counts;
}

static int render(struct request *request, unsigned int parts)
{
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(findings_deinit) struct findings findings = {};
	struct reply *reply = &request->reply;
	int r = query_profile(&request->query, parts, true, &profile)
			?: findings_init(&findings, &profile, &request->selection);

	if (r < 0 || (parts && has_only_totals(request)))
		return r;
	reply_subject(request);
	reply_begin_array(reply, "findings");
	for (size_t i = 0; i < findings.n; i++)
		reply_finding(reply, &profile, &findings.items[i]);
	reply_end_array(reply);
	return 0;
}

static int render_for_owner(struct request *request)
{
	return render(request, WITH_ALL);
}

static int render_from_totals(struct request *request)
{
	return render(request, 0);
}

int handle_findings(struct request *request)
{
	if (request->render != render_from_totals &&
	    (!request->process || request_may_see(request, request->process))) {
		int r = request_answer(request, WITH_ALL, render_for_owner);

		if (r != 0 || !has_only_totals(request))
			return r;
		request_start_over(request);
	}
	return request_answer(request, 0, render_from_totals);
}
