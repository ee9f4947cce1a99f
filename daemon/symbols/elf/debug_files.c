#include "symbols/elf/debug_files.h"

#include "base/log.h"

/* The least time between rounds: an interval, and a multiple of the last round's `probing_ns`. */
#define ASKED_INTERVAL_NS (200 * NS_PER_MS)
#define ASKED_FACTOR 100
#define IDLE_INTERVAL_NS (60 * NS_PER_S)
#define IDLE_FACTOR 10000
#define INTERVAL_MAX_NS (3600 * NS_PER_S)

/* Tidying leaves this share of the cap free for new files. */
#define FREE_SHARE 0.1

static const struct job_type probe_job, load_job;

static void need_free(struct debug_need *need)
{
	symbol_table_unref(need->symbols);
	free(need->debug_path);
	free(need->segments);
	free(need->subject);
	free(need);
}

DEFINE_CLEANUP(struct debug_need *, need_free)

static void user_free(struct debug_user *user)
{
	user->files->cap->used -= HASH_COUNT(user->needs);
	HASH_DESTROY(user->needs, need_free);
	free(user);
}

void debug_files_deinit(struct debug_files *files)
{
	HASH_DESTROY(files->users, user_free);
}

static struct debug_user *find_user(const struct debug_files *files, uid_t uid)
{
	struct debug_user *user;

	HASH_FIND(hh, files->users, &uid, sizeof(uid), user);
	return user;
}

static struct debug_user *get_user(struct debug_files *files, uid_t uid)
{
	struct debug_user *user = find_user(files, uid);

	if (user || !(user = calloc(1, sizeof(*user))))
		return user;
	user->files = files;
	user->uid = uid;
	HASH_ADD(hh, files->users, uid, sizeof(uid), user);
	if (!HASH_ADDED(user))
		free(TAKE(user));
	return user;
}

static struct debug_need *add_need(struct debug_user *user, const struct stripped_file *file,
				   uint64_t hash)
{
	CLEANUP(need_freep) struct debug_need *need = calloc(1, sizeof(*need));
	size_t path_size = strnlen(file->path, PATH_MAX - 1) + 1;
	struct cap *cap = user->files->cap;

	if (!need)
		return NULL;
	need->hash = hash;
	need->n_segments = file->layout.n_segments;
	need->segments =
		copy_array(file->layout.segments, need->n_segments, sizeof(*need->segments));
	need->subject = calloc(1, debug_subject_size(path_size));
	if (!need->segments || !need->subject || !cap_take(cap, 1))
		return NULL;
	*need->subject = (struct debug_subject){ {}, file->owner, file->clues, path_size };
	memcpy(need->subject->path, file->path, path_size - 1);

	HASH_ADD(hh, user->needs, hash, sizeof(hash), need);
	cap->used -= !HASH_ADDED(need);
	user->has_new_needs = true;
	return HASH_ADDED(need) ? TAKE(need) : NULL;
}

struct debug_need *debug_user_find(const struct debug_user *user, uint64_t hash)
{
	struct debug_need *need;

	HASH_FIND(hh, user->needs, &hash, sizeof(hash), need);
	return need;
}

static struct debug_need *get_need(struct debug_user *user, const struct stripped_file *file)
{
	uint64_t hash = stripped_file_hash(file);

	if (!user || debug_clues_are_empty(&file->clues))
		return NULL;
	return debug_user_find(user, hash) ?: add_need(user, file, hash);
}

void debug_files_recall(struct debug_files *files, uid_t uid, const struct stripped_file *file)
{
	get_need(get_user(files, uid), file);
}

struct debug_need *debug_files_need(struct debug_files *files, uid_t uid,
				    const struct stripped_file *file, struct target target)
{
	struct debug_user *user = get_user(files, uid);
	struct debug_need *need = get_need(user, file);

	if (!need)
		return NULL;
	need->subject->target = target;
	need->used_ns = now_ns(CLOCK_MONOTONIC);
	if (need->audience != AUDIENCE_NOBODY && !need->symbols) {
		need->audience = AUDIENCE_NOBODY;
		need->candidates = 0;
		user->has_new_needs = true;
	}
	return need;
}

static void fill_searcher(const struct debug_user *user, struct debug_searcher *searcher)
{
	const struct debug_user *root = find_user(user->files, 0);

	/* Live, a process that was never looked at has no known user, and gets no user's files. */
	*searcher = (struct debug_searcher){ user->uid, .is_thorough = true };
	if (user->files->is_replay)
		searcher->user = UID_UNKNOWN;
	else if (user->uid == UID_UNKNOWN)
		searcher->user = USER_MANY;
	if (root)
		memcpy(searcher->caches[0], root->cache, sizeof(root->cache));
	memcpy(searcher->caches[1], user->cache, sizeof(user->cache));
}

static void submit(struct debug_user *user, const struct job_type *type)
{
	user->job = job_of_user(type, user->uid);
	reader_pool_submit(user->files->readers, &user->job);
}

static struct debug_need *next_to_probe(struct debug_need *need)
{
	while (need && need->audience == AUDIENCE_ALL)
		need = need->hh.next;
	return need;
}

static void begin_round(struct debug_user *user)
{
	user->wants_round = user->has_new_needs = false;
	user->began_ns = now_ns(CLOCK_MONOTONIC);
	user->cursor = next_to_probe(user->needs);
	user->is_in_round = user->cursor;
	if (user->cursor)
		submit(user, &probe_job);
}

static void load_next(struct debug_user *user)
{
	bool has_news = false;

	while (user->cursor && !user->cursor->must_load)
		user->cursor = user->cursor->hh.next;
	if (user->cursor) {
		submit(user, &load_job);
		return;
	}

	user->is_in_round = false;
	for (const struct debug_need *need = user->needs; need; need = need->hh.next)
		has_news |= need->has_news;
	if (has_news)
		user->files->found(user->files->context, user);
	if (user->wants_round && !user->is_naming)
		begin_round(user);
}

static size_t prepare_probe(struct job *job, void *request, int *ret_fd)
{
	struct debug_user *user = (struct debug_user *)job;
	struct debug_probe *probe = request;
	size_t size = sizeof(*probe);

	fill_searcher(user, &probe->searcher);
	user->n_in_batch = 0;
	for (const struct debug_need *need = user->cursor; need;
	     need = next_to_probe(need->hh.next)) {
		size_t more = debug_subject_size(need->subject->path_size);

		if (size + more > READER_PAYLOAD_MAX)
			break;
		memcpy((char *)request + size, need->subject, more);
		size += more;
		user->n_in_batch++;
	}
	probe->n_subjects = user->n_in_batch;
	return size;
}

static void finish_probe(struct job *job, int result, const void *reply, int fd)
{
	struct debug_user *user = (struct debug_user *)job;
	const uint64_t *hashes = reply;

	for (size_t i = 0; result == 0 && i < user->n_in_batch && user->cursor; i++) {
		struct debug_need *need = user->cursor;

		need->must_load |= EXCHANGE(need->candidates, hashes[i]) != hashes[i] && hashes[i];
		user->cursor = next_to_probe(need->hh.next);
	}
	if (result == 0 && user->cursor) {
		submit(user, &probe_job);
		return;
	}
	user->probing_ns = now_ns(CLOCK_MONOTONIC) - user->began_ns;
	user->cursor = user->needs;
	if (result == -ECANCELED)
		user->is_in_round = false;
	else
		load_next(user);
}

static size_t prepare_load(struct job *job, void *request, int *ret_fd)
{
	const struct debug_user *user = (struct debug_user *)job;
	const struct debug_need *need = user->cursor;
	size_t size = debug_subject_size(need->subject->path_size);
	struct debug_load *load = request;

	*load = (struct debug_load){ .layout.n_segments = need->n_segments };
	fill_searcher(user, &load->searcher);
	memcpy(load->layout.segments, need->segments, need->n_segments * sizeof(*need->segments));
	memcpy(load->subject, need->subject, size);
	return sizeof(*load) + size;
}

static int take_finding(struct debug_files *files, struct debug_need *need,
			const struct debug_finding *finding, int fd)
{
	struct symbol_table *symbols = NULL;
	int r = finding->audience ? symbol_table_load(files->names, origin_owner(finding->origin),
						      fd, &symbols)
				  : 0;

	if (r < 0 || (!symbols && (need->audience || finding->verdict == DEBUG_MATCHES)))
		return r;
	symbol_table_unref(EXCHANGE(need->symbols, symbols));
	free(EXCHANGE(need->debug_path, strdup(finding->path)));
	need->audience = finding->audience;
	need->verdict = finding->verdict;
	need->origin = finding->origin;
	need->used_ns = now_ns(CLOCK_MONOTONIC);
	need->has_news = true;
	if (!symbols)
		log_info("refused %s as the debug file of %s: %s", finding->path,
			 need->subject->path, debug_verdict_text(finding->verdict));
	return 0;
}

static void finish_load(struct job *job, int result, const void *reply, int fd)
{
	struct debug_user *user = (struct debug_user *)job;
	struct debug_need *need = user->cursor;

	need->must_load = false;
	result = result ?: take_finding(user->files, need, reply, fd);
	if (result == -ENOSPC || result == -ENOMEM)
		need->candidates = 0;
	if (result == -ECANCELED)
		user->is_in_round = false;
	else
		load_next(user);
}

static const struct job_type probe_job = {
	.task = READER_PROBE_DEBUG_FILES,
	.timeout_s = 5,
	.prepare = prepare_probe,
	.finish = finish_probe,
};

static const struct job_type load_job = {
	.task = READER_LOAD_DEBUG_FILE,
	.timeout_s = 60,
	.large = true,
	.prepare = prepare_load,
	.finish = finish_load,
};

static bool is_due(const struct debug_user *user, bool is_asked, uint64_t now)
{
	uint64_t interval_ns = is_asked ? MAX(ASKED_INTERVAL_NS, ASKED_FACTOR * user->probing_ns)
					: MAX(IDLE_INTERVAL_NS, IDLE_FACTOR * user->probing_ns);

	/* New files are looked for at once, unless the last round hung. */
	if (is_asked && user->has_new_needs && user->probing_ns < NS_PER_S)
		return true;
	return user->wants_round || now >= user->began_ns + MIN(interval_ns, INTERVAL_MAX_NS);
}

void debug_files_search(struct debug_files *files, bool is_asked)
{
	uint64_t now = now_ns(CLOCK_MONOTONIC);

	for (struct debug_user *user = files->users; user; user = user->hh.next)
		if (!user->is_in_round && !user->is_naming && is_due(user, is_asked, now))
			begin_round(user);
}

int debug_files_search_again(struct debug_files *files, uid_t uid, const char *cache)
{
	struct debug_user *giver = get_user(files, uid);

	if (!giver)
		return -ENOMEM;
	if (cache)
		snprintf(giver->cache, sizeof(giver->cache), "%s", cache);
	for (struct debug_user *user = files->users; user; user = user->hh.next)
		user->wants_round |= user == giver || uid == 0;
	debug_files_search(files, false);
	return 0;
}

bool debug_files_are_probing(const struct debug_files *files, uint64_t since_ns)
{
	for (const struct debug_user *user = files->users; user; user = user->hh.next)
		if (user->is_in_round && user->began_ns >= since_ns)
			return true;
	return false;
}

bool debug_files_are_loading(const struct debug_files *files, uint64_t since_ns)
{
	for (const struct debug_user *user = files->users; user; user = user->hh.next)
		if (user->began_ns >= since_ns &&
		    (user->is_naming || (user->is_in_round && user->job.type == &load_job)))
			return true;
	return false;
}

static int compare_uses(const struct debug_need *a, const struct debug_need *b)
{
	return COMPARE(a->used_ns, b->used_ns);
}

/* Near the cap, forgets the least recently used needs of the user who has the most needs. */
static void make_room(struct debug_files *files)
{
	uint64_t limit = (uint64_t)((1 - FREE_SHARE) * (double)files->cap->limit);
	struct debug_user *largest = files->users;

	if (files->cap->used <= limit || !largest)
		return;
	for (struct debug_user *user = files->users; user; user = user->hh.next)
		if (HASH_COUNT(user->needs) > HASH_COUNT(largest->needs))
			largest = user;
	if (largest->is_in_round || largest->is_naming)
		return;
	HASH_SORT(largest->needs, compare_uses);
	while (files->cap->used > limit && HASH_COUNT(largest->needs) > 1) {
		struct debug_need *oldest = largest->needs;

		HASH_DEL(largest->needs, oldest);
		need_free(oldest);
		files->cap->used--;
	}
}

void debug_files_tidy(struct debug_files *files, uint64_t before_ns)
{
	for (struct debug_user *user = files->users; user; user = user->hh.next)
		for (struct debug_need *need = user->needs; need; need = need->hh.next)
			if (need->used_ns < before_ns && !need->has_news && !user->is_naming)
				symbol_table_unref(TAKE(need->symbols));
	make_room(files);
}
