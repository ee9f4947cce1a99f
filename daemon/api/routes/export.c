/* A selection as a recording file, from which clients make every other format. */
#include "api/answer.h"
#include "api/routes.h"
#include "api/selecting.h"

static int render(struct request *request)
{
	const struct recording_header *header = request->state;
	bool is_merged = false;
	int r = request_flag(request, "merged", &is_merged)
			?: query_write_file(&request->query, is_merged, *header,
					    &request->reply.body);

	if (r == 0)
		request->reply.content_type = "application/octet-stream";
	return r;
}

static struct recording_header describe_sampling(const struct request *request)
{
	struct source_status source;
	struct recording *recording;

	source_get_status(request->pipeline->source, &source);
	DL_SEARCH_SCALAR(request->pipeline->recordings.all, recording, store, request->store);
	if (!recording)
		return (struct recording_header){ source.frequency_hz, source.n_cpus,
						  source.n_lost_samples };
	recording_update(recording);
	return (struct recording_header){ recording->frequency_hz, source.n_cpus,
					  recording->n_lost_samples };
}

int handle_export(struct request *request)
{
	if (!request->state) {
		struct recording_header header = describe_sampling(request);

		request_select_for_export(request);
		request->state = copy_array(&header, 1, sizeof(header));
		request->free_state = free;
	}
	return request->state ? request_answer(request, WITH_ALL, render) : -ENOMEM;
}
