/* A selection's counts by user and binary, in file offsets. docs/profiles.md describes them. */
#include <inttypes.h>

#include "api/answer.h"
#include "api/fields.h"
#include "api/ranking.h"
#include "api/routes.h"
#include "api/selecting.h"
#include "protocol.h"
#include "profile/binaries.h"

/* An id has user_hash() above 40 bits of the binary's key, so it fits a JavaScript number. */
#define BINARY_BITS 40
#define N_USER_HASHES 4095

/*
 * A page holds the rows whose hashes lie in an interval, so that no row comes twice while the
 * profile grows. The cursor is the interval's start.
 */
#define ROW_HASH_END (UINT64_C(1) << 32)
/* Pages are large, since each costs a merge. */
#define ROWS_DEFAULT 250000

enum {
	SORT_SAMPLES,
	SORT_ID
};

static const char *const sorts[] = { [SORT_SAMPLES] = "samples", [SORT_ID] = "id" };
static const char *const kind_names[] = {
	[BINARY_FILE] = "file",
	[BINARY_JIT] = "jit",
	[BINARY_OTHER] = "other",
};

/* One user's binaries. */
struct account {
	uid_t uid;
	struct profile profile;
	struct binaries binaries;
};

struct accounts {
	struct account *items;
	size_t n;
};

static void accounts_deinit(struct accounts *accounts)
{
	for (size_t i = 0; i < accounts->n; i++) {
		binaries_deinit(&accounts->items[i].binaries);
		profile_deinit(&accounts->items[i].profile);
	}
	free(accounts->items);
}

static uint64_t user_hash(uid_t uid)
{
	return 1 + uid % N_USER_HASHES;
}

static uint64_t id_of(const struct account *account, const struct binary_total *binary)
{
	return user_hash(account->uid) << BINARY_BITS |
	       (binary->key + account->uid) >> (64 - BINARY_BITS);
}

static void add_user(struct accounts *accounts, uid_t uid)
{
	for (size_t i = 0; i < accounts->n; i++)
		if (accounts->items[i].uid == uid)
			return;
	accounts->items[accounts->n++].uid = uid;
}

/*
 * Makes an account for each selected user, or a single one in a replay, which has no users. With
 * @id, it merges only the accounts whose user_hash() is in that id.
 */
static int accounts_init(struct accounts *accounts, struct query *query, uint64_t id)
{
	const struct snapshot *snapshot = &query->snapshot;
	int r = 0;

	accounts->items = calloc(snapshot->n_items + 1, sizeof(*accounts->items));
	if (!accounts->items)
		return -ENOMEM;
	for (size_t i = 0; query->selection.uid == UID_UNKNOWN && i < snapshot->n_items; i++)
		if (snapshot->items[i].facts.uid != UID_UNKNOWN)
			add_user(accounts, snapshot->items[i].facts.uid);
	if (accounts->n == 0)
		add_user(accounts, query->selection.uid);

	for (struct account *account = accounts->items;
	     r == 0 && account < accounts->items + accounts->n; account++) {
		query->selection.uid = account->uid;
		if (!id || id >> BINARY_BITS == user_hash(account->uid))
			r = query_profile(query, WITH_ALL, true, &account->profile)
				    ?: binaries_init(&account->binaries, &account->profile);
	}
	return r;
}

static void reply_identity(struct reply *reply, const struct binary_total *binary)
{
	const struct object *object = binary->object;
	bool is_file = binary->kind == BINARY_FILE, has_id = is_file && object->build_id.size > 0;
	char hex[BUILD_ID_TEXT_SIZE];

	reply_string(reply, "build_id", has_id ? build_id_format(&object->build_id, hex) : NULL);
	if (!is_file || has_id || !object->inode) {
		reply_null(reply, "file");
		return;
	}
	reply_begin_object(reply, "file");
	reply_address(reply, "device", object->device);
	reply_address(reply, "inode", object->inode);
	reply_address(reply, "ctime_ns", object->ctime_ns);
	reply_end_object(reply);
}

/* Dropped samples and branches belong to no known binary, so their counts are 0 or null. */
static void reply_binary(struct request *request, const struct account *account,
			 const struct binary_total *binary)
{
	const struct query *query = &request->query;
	struct reply *reply = &request->reply;

	reply_begin_object(reply, NULL);
	reply_number(reply, "id", id_of(account, binary));
	reply_number_if(reply, "uid", account->uid != UID_UNKNOWN, account->uid);
	reply_string(reply, "kind", kind_names[binary->kind]);
	reply_string(reply, "path", binary->path);
	reply_string(reply, "function", binary->function);
	reply_bool(reply, "program", binary->is_program);
	reply_identity(reply, binary);
	reply_number(reply, "samples", binary->n_samples);
	reply_number_if(reply, "cpu_ns", query->measured & MEASURED_CPU_NS, binary->cpu_ns);
	reply_number(reply, "branches", binary->n_branches);
	reply_number_if(reply, "dropped_samples", !(query->gaps & GAP_DELETED), 0);
	reply_number_if(reply, "dropped_branches", !(query->gaps & (GAP_DELETED | GAP_NO_EDGES)),
			0);
	reply_end_object(reply);
}

static const struct account *account_of(const struct accounts *accounts,
					const struct binary_total *binary)
{
	const struct account *account = accounts->items;

	while ((uintptr_t)binary - (uintptr_t)account->binaries.set.items >=
	       account->binaries.set.n * sizeof(*binary))
		account++;
	return account;
}

static void rank_account(struct ranking *ranking, const struct account *account, uint64_t after)
{
	for (uint32_t i = 1; i < account->binaries.set.n; i++) {
		const struct binary_total *binary = binaries_get(&account->binaries, i);
		struct ranked row = { .tie = id_of(account, binary), .item = binary };

		row.key = ranking->sort == SORT_SAMPLES ? binary->n_samples : 0;
		if (row.tie > after)
			ranking_add(ranking, row);
	}
}

static int render_list(struct request *request)
{
	CLEANUP(ranking_deinit) struct ranking ranking = {};
	CLEANUP(accounts_deinit) struct accounts accounts = {};
	struct reply *reply = &request->reply;
	struct query *query = &request->query;
	uint64_t after = 0, n_dropped = 0;
	int r = request_number(request, "after", 0, UINT64_MAX, &after)
			?: ranking_init(&ranking, request, sorts, ARRAY_SIZE(sorts))
			?: accounts_init(&accounts, query, 0);

	if (r < 0)
		return r;
	for (size_t i = 0; i < accounts.n; i++) {
		rank_account(&ranking, &accounts.items[i], after);
		n_dropped += profile_dropped_branches(&accounts.items[i].profile);
	}
	reply_coverage(reply, query);
	ranking_finish(&ranking, reply);
	reply_bool(reply, "mispredictions", query->measured & MEASURED_MISPREDICTIONS);
	reply_number(reply, "dropped_samples", query->n_deleted_samples);
	reply_number(reply, "dropped_branches", n_dropped);

	reply_begin_array(reply, "profiles");
	for (size_t i = 0; i < ranking.n_rows; i++)
		reply_binary(request, account_of(&accounts, ranking.rows[i].item),
			     ranking.rows[i].item);
	reply_end_array(reply);
	return 0;
}

int handle_profiles(struct request *request)
{
	int r;

	if (!request->has_waited)
		request_select_for_export(request);
	r = request_answer(request, WITH_ALL, render_list);
	if (r == 0)
		reply_bool(&request->reply, "replay", request_is_of_replay(request));
	return r;
}

static int find_rows(struct request *request, struct accounts *accounts, struct set *rows)
{
	for (struct account *account = accounts->items; account < accounts->items + accounts->n;
	     account++)
		for (uint32_t i = 1; i < account->binaries.set.n; i++)
			if (id_of(account, binaries_get(&account->binaries, i)) == request->id)
				return binaries_rows(&account->binaries, i, rows);
	return request_fail(request, 404, PERFD_ERROR_NO_PROFILE,
			    "there is no profile %" PRIu64 ", or it has been dropped", request->id);
}

static void reply_row(struct reply *reply, const struct binary_row *row, unsigned int measured)
{
	reply_begin_object(reply, NULL);
	if (row->type == N_BRANCH_TYPES) {
		reply_address(reply, "offset", row->from);
	} else {
		reply_address_if(reply, "from", row->from != OFFSET_ELSEWHERE, row->from);
		reply_address_if(reply, "to", row->to != OFFSET_ELSEWHERE, row->to);
		reply_address_if(reply, "end", row->run, row->to + row->run - 1);
		reply_string(reply, "type", branch_type_name(row->type, measured));
		reply_number_if(reply, "mispredicted", measured & MEASURED_MISPREDICTIONS,
				row->n_mispredicted);
	}
	reply_number(reply, "count", row->count);
	reply_end_object(reply);
}

static void reply_page(struct request *request, const struct set *rows, bool of_samples,
		       uint64_t start, uint64_t end)
{
	reply_begin_array(&request->reply, of_samples ? "samples" : "branches");
	for (uint32_t i = 1; i < rows->n; i++) {
		const struct binary_row *row = (const struct binary_row *)rows->items + i;
		uint32_t hash = set_hash(row, BINARY_ROW_SHAPE);

		if ((row->type == N_BRANCH_TYPES) == of_samples && hash >= start && hash < end)
			reply_row(&request->reply, row, request->query.measured);
	}
	reply_end_array(&request->reply);
}

static int render_rows(struct request *request)
{
	CLEANUP(accounts_deinit) struct accounts accounts = {};
	CLEANUP(set_deinit) struct set rows = {};
	uint64_t cursor = 0, limit = ROWS_DEFAULT, next;
	int r = request_number(request, "cursor", 0, ROW_HASH_END - 1, &cursor)
			?: request_number(request, "limit", 1, ROWS_DEFAULT, &limit)
			?: accounts_init(&accounts, &request->query, request->id ?: 1)
			?: find_rows(request, &accounts, &rows);

	if (r < 0)
		return r;
	next = cursor + howmany(ROW_HASH_END * limit, MAX(rows.n, 2) - 1);
	reply_page(request, &rows, false, cursor, next);
	reply_page(request, &rows, true, cursor, next);
	reply_number_if(&request->reply, "next", next < ROW_HASH_END, next);
	return 0;
}

int handle_profile_rows(struct request *request)
{
	uint64_t user = request->id >> BINARY_BITS;

	if (!request_sees_all(request) && user > 0 && user != user_hash(request->caller.uid))
		return request_fail(request, 403, PERFD_ERROR_FORBIDDEN,
				    "profile %" PRIu64 " is not yours", request->id);
	return request_answer(request, WITH_ALL, render_rows);
}
