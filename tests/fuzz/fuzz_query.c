/* A request's path and query string, against a pipeline with one process. Replies must be JSON. */
#include <json-c/json.h>
#include <microhttpd.h>

#include "../unit/fixtures.h"
#include "api/routes.h"

static struct pipeline *make_pipeline(void)
{
	static const struct branch branches[] = {
		{ 0x1010, 0x1040, TYPED(BRANCH_COND) },
		{ 0x1050, 0x9000, TYPED(BRANCH_IND_CALL) },
		{ 0x9010, 0x1055, TYPED(BRANCH_RET) },
	};
	struct pipeline *pipeline = fixture_pipeline_new();

	feed_mapping(pipeline, 1, 0x1000, 0x2000, "/bin/\xff");
	feed_mapping(pipeline, 1, 0x9000, 0xa000, "//anon");
	for (uint64_t second = 1; second < 100; second++)
		feed_sample(pipeline, 1, second, branches, ARRAY_SIZE(branches));
	feed_end(pipeline);
	return pipeline;
}

static void split(struct request *request, char *text)
{
	char *pair;

	request->path = strsep(&text, "?");
	while (request->n_parameters < REQUEST_PARAMETERS_MAX && (pair = strsep(&text, "&"))) {
		MHD_http_unescape(pair);
		request->parameters[request->n_parameters].key = strsep(&pair, "=");
		request->parameters[request->n_parameters++].value = pair ?: "";
	}
}

static void check_json(const char *text, size_t size)
{
	struct json_tokener *tokener = json_tokener_new();

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	if (!json_object_put(json_tokener_parse_ex(tokener, text, size)))
		abort();
	json_tokener_free(tokener);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct pipeline *pipeline;
	static struct request *running;
	CLEANUP(freep) char *text = strndup((const char *)data, size), *reply = NULL;
	CLEANUP(request_deinit)
	struct request request = { .method = "GET", .caller.uid = size % 2, .body_fd = -1 };

	request.pipeline = pipeline = pipeline ?: make_pipeline();
	request.running = &running;
	split(&request, text);

	/* It arrived so long ago that it waits for nothing but its worker. */
	if (route_admit(&request) == 0)
		while (route_run(&request) == REQUEST_WAIT)
			workers_collect(pipeline->workers, true);
	if (reply_finish(&request.reply, &reply, &size) < 0)
		abort();
	if (!request.reply.content_type)
		check_json(reply, size);
	return 0;
}
