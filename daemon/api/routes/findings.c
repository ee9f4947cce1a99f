#include "query/findings.h"

#include "api/answer.h"
#include "api/fields.h"
#include "api/routes.h"

static int render(struct request *request, unsigned int parts)
{
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(findings_deinit) struct findings findings = {};
	struct reply *reply = &request->reply;
	int r = query_profile(&request->query, parts, true, &profile)
			?: findings_init(&findings, &profile, request->query.measured,
					 request->selection.sees_all);

	if (r < 0)
		return r;
	reply_subject(request);
	reply_begin_array(reply, "findings");
	for (size_t i = 0; i < findings.n; i++) {
		reply_begin_object(reply, NULL);
		reply_string(reply, "kind", findings.items[i].kind);
		reply_bool(reply, "estimate", findings.items[i].estimate);
		reply_string(reply, "text", findings.items[i].text);
		reply_string(reply, "next_step", findings.items[i].next_step);
		reply_end_object(reply);
	}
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
	if (request->process && !request_may_see(request, request->process))
		return request_answer(request, 0, render_from_totals);
	return request_answer(request, WITH_ALL, render_for_owner);
}
