#include <inttypes.h>

#include "api/ranking.h"
#include "api/profile_routes.h"
#include "protocol.h"

/* How long a list waits to learn which file the latest samples were in. */
#define PENDING_WAIT_NS (25 * NS_PER_S)

enum {
	SORT_SAMPLES,
	SORT_ID
};

static const char *const sorts[] = { [SORT_SAMPLES] = "samples", [SORT_ID] = "id" };
static const char *const kind_names[] = {
	[PROFILE_FILE] = "file",
	[PROFILE_JIT] = "jit",
	[PROFILE_OTHER] = "other",
};

/* The accounts that a request is about. */
struct selection {
	struct collector *collector;
	bool privileged;
	bool all_users;
	uint64_t uid;
};

static bool is_selected(const struct selection *selection, const struct account *account)
{
	return (selection->all_users || account->key.uid == selection->uid) &&
	       (selection->privileged || !account->key.root_only);
}

static int select_store(struct request *request, struct selection *selection)
{
	struct recording *recording = NULL;
	uint64_t id = 0;
	int r = request_number(request, "recording", 1, UINT32_MAX, &id);

	if (r == 0 && id)
		r = request_find_recording(request, id, &recording);
	*selection = (struct selection){
		.collector =
			recording ? &recording->collector : &request->pipeline->profiles.always_on,
		.privileged = request_is_privileged(request),
		.uid = request->caller.uid,
	};

	/* Whoever records a process means its user's samples. */
	if (recording && recording->target && selection->privileged)
		selection->uid = recording->target->uid;
	return r;
}

static int select_users(struct request *request, struct selection *selection)
{
	int r = 0;

	selection->all_users = streq(request_text(request, "uid") ?: "", "all");
	if (!selection->all_users)
		r = request_number(request, "uid", 0, UID_UNKNOWN - 1, &selection->uid);
	if (r == 0 && !selection->privileged &&
	    (selection->all_users || selection->uid != request->caller.uid))
		return request_fail(request, 403, PERFD_ERROR_FORBIDDEN,
				    "only root may see other users' profiles");

	/* A replay does not say whose its samples are. */
	selection->all_users |= !request->pipeline->processes.live;
	return r;
}

/* Whether a profile that was there before the request is still pending. */
static bool has_to_wait(struct request *request, const struct selection *selection)
{
	struct profile_store *store = &selection->collector->store;
	const struct profile *profile;

	if (!request->has_waited) {
		pipeline_catch_up(request->pipeline, 0);
		request->id = store->last_id;
	}
	profile_store_settle(store);
	profile_store_thin(store, pipeline_now(request->pipeline));
	DL_FOREACH (store->pending, profile)
		if (profile->id <= request->id && is_selected(selection, profile->account))
			return now_ns(CLOCK_MONOTONIC) < request->arrived_ns + PENDING_WAIT_NS;
	return false;
}

static void reply_losses(struct reply *reply, const struct losses *dropped)
{
	reply_number(reply, "dropped_samples", dropped->n_samples);
	reply_number(reply, "dropped_branches", dropped->n_branches);
}

static void reply_profile(struct request *request, const struct profile *profile)
{
	const struct profile_key *key = &profile->key;
	uid_t uid = profile->account->key.uid;
	struct reply *reply = &request->reply;
	char hex[BUILD_ID_TEXT_SIZE];

	reply_number(reply, "id", profile->id);
	reply_number_if(reply, "uid", uid != UID_UNKNOWN, uid);
	reply_string(reply, "kind", kind_names[key->kind]);
	reply_string(reply, "path", profile->path);
	reply_string(reply, "function", profile->function);
	reply_bool(reply, "program", profile->is_program);
	reply_string(reply, "build_id",
		     key->build_id.size ? build_id_format(&key->build_id, hex) : NULL);
	if (key->file.inode) {
		reply_begin_object(reply, "file");
		reply_address(reply, "device", key->file.device);
		reply_address(reply, "inode", key->file.inode);
		reply_address(reply, "ctime_ns", key->file.ctime_ns);
		reply_end_object(reply);
	} else {
		reply_null(reply, "file");
	}
	reply_number(reply, "samples", profile->n_samples);
	reply_number_if(reply, "cpu_ns", request->pipeline->stats.measured.cpu_ns, profile->cpu_ns);
	reply_number(reply, "branches", profile->n_branches);
	reply_losses(reply, &profile->dropped);
}

static void rank_account(struct ranking *ranking, const struct account *account, uint64_t after)
{
	FOR_EACH_PROFILE (account, profile) {
		struct ranked row = { .tie = profile->id, .item = profile };

		row.key = ranking->sort == SORT_SAMPLES ? profile->n_samples : 0;
		if (profile->id > after && profile->key.kind != PROFILE_PENDING)
			ranking_add(ranking, row);
	}
}

int handle_profiles(struct request *request)
{
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	struct reply *reply = &request->reply;
	struct selection selection;
	struct losses dropped = {};
	uint64_t after = 0;
	int r = select_store(request, &selection) ?: select_users(request, &selection);

	r = r ?: request_number(request, "after", 0, UINT64_MAX, &after);
	if (r == 0 && has_to_wait(request, &selection))
		return REQUEST_WAIT;
	r = r ?: ranking_init(&ranking, request, sorts, ARRAY_SIZE(sorts));
	if (r < 0)
		return r;

	FOR_EACH_ACCOUNT (&selection.collector->store, account) {
		if (!is_selected(&selection, account))
			continue;
		rank_account(&ranking, account, after);
		dropped.n_samples += account->dropped.n_samples;
		dropped.n_branches += account->dropped.n_branches;
	}
	ranking_finish(&ranking, reply);
	reply_bool(reply, "replay", !request->pipeline->processes.live);
	reply_bool(reply, "mispredictions", request->pipeline->stats.measured.mispredictions);
	reply_losses(reply, &dropped);
	reply_begin_list(reply, "profiles");
	for (size_t i = 0; i < ranking.n_rows; i++) {
		reply_begin_row(reply);
		reply_profile(request, ranking.rows[i].item);
		reply_end_row(reply);
	}
	reply_end_list(reply);
	return 0;
}

static const struct profile *find_profile(const struct profile_store *store, uint64_t id)
{
	FOR_EACH_ACCOUNT (store, account)
		FOR_EACH_PROFILE (account, profile)
			if (profile->id == id && profile->key.kind != PROFILE_PENDING)
				return profile;
	return NULL;
}

static void reply_offset(struct reply *reply, const char *key, bool known, uint64_t offset)
{
	if (known)
		reply_address(reply, key, offset);
	else
		reply_null(reply, key);
}

static void reply_branch_row(const struct profile_row *row, void *context)
{
	struct request *request = context;
	const struct measured *measured = &request->pipeline->stats.measured;
	struct reply *reply = &request->reply;

	if (row_type(row) == ROW_TYPE_SAMPLE)
		return;
	reply_begin_row(reply);
	reply_offset(reply, "from", row->from != OFFSET_ELSEWHERE, row->from);
	reply_offset(reply, "to", row->to != OFFSET_ELSEWHERE, row->to);
	reply_offset(reply, "end", row_run(row), (uint64_t)row->to + row_run(row) - 1);
	reply_string(reply, "type", branch_type_name(row_type(row), measured));
	reply_number(reply, "count", row_count(row));
	reply_number_if(reply, "mispredicted", measured->mispredictions,
			row_mispredicted(row) ? row_count(row) : 0);
	reply_end_row(reply);
}

static void reply_sample_row(const struct profile_row *row, void *context)
{
	struct reply *reply = context;

	if (row_type(row) != ROW_TYPE_SAMPLE)
		return;
	reply_begin_row(reply);
	reply_address(reply, "offset", row->from);
	reply_number(reply, "count", row_count(row));
	reply_end_row(reply);
}

int handle_profile_rows(struct request *request)
{
	uint64_t cursor = 0, limit = PERFD_LIMIT_MAX / 2, next;
	struct reply *reply = &request->reply;
	const struct profile *profile;
	struct selection selection;
	int r = select_store(request, &selection);

	r = r ?: request_number(request, "cursor", 0, ROW_HASH_END - 1, &cursor);
	r = r ?: request_number(request, "limit", 1, PERFD_LIMIT_MAX, &limit);
	if (r < 0)
		return r;

	profile = find_profile(&selection.collector->store, request->id);
	selection.all_users = selection.privileged;
	if (!profile)
		return request_fail(request, 404, PERFD_ERROR_NO_PROFILE,
				    "there is no profile %" PRIu64 ", or it has been dropped",
				    request->id);
	if (!is_selected(&selection, profile->account))
		return request_fail(request, 403, PERFD_ERROR_FORBIDDEN,
				    "profile %" PRIu64 " is not yours", request->id);

	reply_begin_list(reply, "branches");
	row_table_page(&profile->rows, cursor, limit, reply_branch_row, request);
	reply_end_list(reply);
	reply_begin_list(reply, "samples");
	next = row_table_page(&profile->rows, cursor, limit, reply_sample_row, reply);
	reply_end_list(reply);
	reply_number_if(reply, "next", next < ROW_HASH_END, next);
	return 0;
}
