/* /v1/symbols: lists the sampled files that lack symbols, and searches again for debug files. */
#include "api/answer.h"
#include "api/fields.h"
#include "api/routes.h"
#include "api/selecting.h"
#include "protocol.h"
#include "query/nameless.h"

#define SEARCH_WAIT_NS (25 * NS_PER_S)

static void reply_file(struct reply *reply, const struct table *table,
		       const struct nameless_file *nameless)
{
	char path[PATH_MAX], hex[BUILD_ID_TEXT_SIZE];
	struct stripped_file file;

	table_get_stripped_file(table, nameless->fact, &file);
	reply_begin_object(reply, NULL);
	reply_string(reply, "path", file.path);
	reply_string(reply, "build_id",
		     file.clues.build_id.size > 0 ? build_id_format(&file.clues.build_id, hex)
						  : NULL);
	reply_number(reply, "samples", nameless->n_samples);
	reply_number(reply, "total_samples", nameless->n_total_samples);
	reply_string(reply, "debug_path", stripped_file_debug_path(&file, path) ? path : NULL);
	reply_string(reply, "refused_path", nameless->refused_path);
	reply_string(reply, "refused", nameless->refusal);
	reply_end_object(reply);
}

static int render(struct request *request)
{
	CLEANUP(profile_deinit) struct profile profile = {};
	CLEANUP(nameless_files_deinit) struct nameless_files files = {};
	struct reply *reply = &request->reply;
	struct request *side = request->base ?: request;
	int r = query_profile(&side->query, WITH_STACKS, false, &profile)
			?: nameless_files_init(&files, &profile, true);

	if (r != 0)
		return r;
	reply_subject_of(reply, side);
	reply_number(reply, "samples", counts_all_samples(&profile.total));
	reply_begin_array(reply, "stripped");
	for (size_t i = 0; i < files.n; i++)
		reply_file(reply, profile.table, &files.items[i]);
	reply_end_array(reply);
	return 0;
}

int handle_symbols(struct request *request)
{
	bool is_of_base = false;
	int r = request_flag(request, "base", &is_of_base);

	if (r == 0 && is_of_base)
		r = request_select_base(request);
	return r ?: request_answer(request, WITH_STACKS, render);
}

static struct debug_files *debug_files_of(const struct request *side)
{
	return &side->pipeline->resolver.debug_names.files;
}

static bool has_searched(struct request *side, uint64_t since_ns)
{
	return request_readiness(side) == READY &&
	       !debug_files_are_probing(debug_files_of(side), since_ns) &&
	       !debug_files_are_loading(debug_files_of(side), since_ns);
}

int handle_symbol_search(struct request *request)
{
	uid_t uid = request_is_root(request) ? 0 : request->caller.uid;
	const char *cache = request_text(request, "cache");
	bool is_done = true;
	int r;

	if (cache && (cache[0] != '/' || strlen(cache) >= HANDED_CACHE_SIZE))
		return request_fail(request, 400, PERFD_ERROR_BAD_REQUEST,
				    "cache must be an absolute path of under %d bytes",
				    HANDED_CACHE_SIZE);

	/* The files that a replay compares with have a pipeline of their own. */
	r = request->base_pipeline ? request_select_base(request) : 0;
	if (r != 0)
		return r;
	for (struct request *side = request; side; side = side->base) {
		if (!request->has_waited &&
		    debug_files_search_again(debug_files_of(side), uid, cache) < 0)
			return -ENOMEM;
		is_done &= has_searched(side, request->arrived_ns);
	}
	if (!is_done && now_ns(CLOCK_MONOTONIC) < request->arrived_ns + SEARCH_WAIT_NS)
		return REQUEST_WAIT;
	reply_bool(&request->reply, "done", is_done);
	return 0;
}
