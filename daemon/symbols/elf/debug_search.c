#include "symbols/elf/debug_search.h"

#include <fcntl.h>
#include <pwd.h>

#include "base/hash.h"
#include "reader/permission.h"

/* Two in each of the homes of perfd, root and the user, and the searcher's two `caches`. */
#define CACHES_MAX 8

/* Where files may lie, for as many subjects as one call has. */
struct search {
	const struct debug_searcher *searcher;
	int host_root;
	struct stat host_stat;
	char *caches[CACHES_MAX];
	size_t n_caches;
	size_t n_admins_caches; /* The first ones. The rest are the user's. */
};

struct candidate {
	const char *path;
	int fd; /* O_PATH. */
	struct stat stat;
	enum audience audience;
	bool may_tell; /* The user could see for themselves that it exists. */
};

/* Returns non-zero to end the search. */
typedef int candidate_visitor(const struct candidate *candidate, void *context);

struct visit {
	const struct debug_subject *subject;
	candidate_visitor *visit;
	void *context;
};

enum place_kind {
	PLACE_OF_PROCESS, /* A user may have arranged it. */
	PLACE_OF_SYSTEM,  /* The host's /usr/lib/debug. */
	PLACE_CACHE,	  /* perfd's or root's. */
	PLACE_USERS_CACHE,
};

static void search_deinit(struct search *search)
{
	closep(&search->host_root);
	while (search->n_caches > 0)
		free(search->caches[--search->n_caches]);
}

static void add_cache(struct search *search, const char *path)
{
	struct stat st;
	CLEANUP(closep)
	int folder = *path ? path_open_below(search->host_root, path, true, &st) : -1;

	for (size_t i = 0; i < search->n_caches; i++)
		if (streq(search->caches[i], path))
			return;
	if (folder >= 0 && (search->caches[search->n_caches] = strdup(path)))
		search->n_caches++;
}

static void add_caches_in(struct search *search, const char *home)
{
	char path[PATH_MAX];

	for (size_t i = 0; debuginfod_cache(home, i, path); i++)
		add_cache(search, path);
}

static void search_init(struct search *search, const struct debug_searcher *searcher)
{
	bool is_replay = searcher->user == UID_UNKNOWN;
	const uid_t users[] = { 0, searcher->user };

	*search = (struct search){ searcher, is_replay ? -1 : target_open_root(&TARGET_HOST) };
	if (search->host_root < 0)
		search->host_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	fstat(search->host_root, &search->host_stat);

	add_caches_in(search, NULL);
	search->n_admins_caches = search->n_caches;
	if (!searcher->is_thorough)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
		const struct passwd *entry = is_replay ? NULL : getpwuid(users[i]);

		add_cache(search, searcher->caches[i]);
		if (entry)
			add_caches_in(search, entry->pw_dir);
		if (users[i] == 0)
			search->n_admins_caches = search->n_caches;
	}
}

static enum audience judge(const struct search *search, const struct debug_subject *subject,
			   int root, const struct candidate *candidate, enum place_kind kind)
{
	uid_t user = search->searcher->user, owner = candidate->stat.st_uid;
	bool is_admins = owner == 0 || owner == geteuid();

	if (user == UID_UNKNOWN)
		return AUDIENCE_ALL;
	if ((owner == subject->owner || (is_admins && kind == PLACE_OF_SYSTEM)) &&
	    user_may_read(UID_UNKNOWN, root, candidate->fd))
		return AUDIENCE_ALL;

	/* Only root can have given one of root's programs its build id. */
	if (is_admins && kind == PLACE_CACHE && subject->owner == 0)
		return AUDIENCE_ALL;
	if (owner == user || (owner == subject->owner && user_may_read(user, root, candidate->fd)))
		return AUDIENCE_USER;
	return is_admins ? AUDIENCE_ROOT : AUDIENCE_NOBODY;
}

static int try_path(const struct search *search, const struct visit *visit, int root,
		    const char *path, enum place_kind kind)
{
	uid_t user = search->searcher->user;
	struct candidate candidate = { path };
	CLEANUP(closep) int fd = path_open_below(root, path, true, &candidate.stat);

	/* In a cache, an empty file says that no server had one. */
	if (fd < 0 || !S_ISREG(candidate.stat.st_mode) ||
	    (kind >= PLACE_CACHE && candidate.stat.st_size == 0))
		return 0;
	candidate.fd = fd;
	candidate.audience = judge(search, visit->subject, root, &candidate, kind);
	if (!search->searcher->is_thorough)
		return candidate.audience == AUDIENCE_ALL ? visit->visit(&candidate, visit->context)
							  : 0;

	candidate.may_tell = kind == PLACE_OF_SYSTEM || user == UID_UNKNOWN ||
			     candidate.stat.st_uid == user ||
			     (kind == PLACE_OF_PROCESS && user_may_read(user, root, fd));
	return visit->visit(&candidate, visit->context);
}

static int try_places(const struct search *search, const struct visit *visit, int root)
{
	char path[PATH_MAX];
	int r = 0;

	for (enum debug_place place = 0; r == 0 && place < N_DEBUG_PLACES; place++)
		if (debug_path(&visit->subject->clues, visit->subject->path, place, path))
			r = try_path(search, visit, root, path,
				     root == search->host_root && place == DEBUG_BY_BUILD_ID
					     ? PLACE_OF_SYSTEM
					     : PLACE_OF_PROCESS);
	return r;
}

/* The root of the subject's process, unless that has gone or is the host's. */
static int open_other_root(const struct search *search, const struct target *target)
{
	CLEANUP(closep)
	int root = target->pid || target->mount_namespace ? target_open_root(target) : -1;
	struct stat st;

	if (root < 0 || fstat(root, &st) < 0 ||
	    (st.st_dev == search->host_stat.st_dev && st.st_ino == search->host_stat.st_ino &&
	     target_is_on_host(target)))
		return -1;
	return TAKE_FD(root);
}

static int for_each_candidate(const struct search *search, struct visit visit)
{
	const struct debug_clues *clues = &visit.subject->clues;
	CLEANUP(closep) int root = open_other_root(search, &visit.subject->target);
	int r = root < 0 ? 0 : try_places(search, &visit, root);
	char path[PATH_MAX];

	r = r ?: try_places(search, &visit, search->host_root);
	for (size_t i = 0; r == 0 && i < search->n_caches; i++)
		if (debug_path_in_cache(clues, search->caches[i], path))
			r = try_path(search, &visit, search->host_root, path,
				     i < search->n_admins_caches ? PLACE_CACHE : PLACE_USERS_CACHE);
	if (r == 0 && search->searcher->user == UID_UNKNOWN &&
	    perf_cache_path(&clues->build_id, "debug", path))
		r = try_path(search, &visit, search->host_root, path, PLACE_CACHE);
	return r;
}

bool perf_cache_path(const struct build_id *id, const char *kind, char ret[PATH_MAX])
{
	const char *chosen = getenv("PERF_BUILDID_DIR");
	char hex[BUILD_ID_TEXT_SIZE];

	return id->size >= 2 && snprintf(ret, PATH_MAX, "%s%s/.build-id/%.2s/%s/%s",
					 chosen ?: getenv("HOME") ?: "", chosen ? "" : "/.debug",
					 build_id_format(id, hex), hex + 2, kind) < PATH_MAX;
}

struct checking {
	struct reader_call *call;
	struct elf_facts facts;
	struct debug_finding *finding;
	int fd;
};

static int check_candidate(const struct candidate *candidate, void *context)
{
	struct checking *checking = context;
	struct debug_finding *finding = checking->finding;
	uint64_t origin = origin_make(candidate->stat.st_uid, candidate->stat.st_dev);
	struct elf_facts facts = checking->facts;
	int verdict = DEBUG_WRONG_OWNER;
	CLEANUP(closep) int fd = -1;

	if (candidate->audience != AUDIENCE_NOBODY) {
		fd = path_reopen(candidate->fd);
		verdict = fd < 0 ? fd
				 : reader_sandbox_kept(checking->call, origin, (int[]){ fd, -1 },
						       elf_check_debug_file, &facts, sizeof(facts));
	}
	if (verdict == DEBUG_MATCHES) {
		*finding = (struct debug_finding){ candidate->audience, verdict, origin };
		checking->fd = TAKE_FD(fd);
	} else if (candidate->may_tell && finding->verdict == DEBUG_MATCHES) {
		finding->verdict =
			verdict < 0 || verdict >= N_DEBUG_VERDICTS ? DEBUG_NOT_ELF : verdict;
	} else {
		return 0;
	}
	snprintf(finding->path, sizeof(finding->path), "%s", candidate->path);
	return verdict == DEBUG_MATCHES;
}

int debug_search(struct reader_call *call, const struct debug_searcher *searcher,
		 const struct debug_subject *subject, struct debug_finding *ret)
{
	struct checking checking = { call, { .clues = subject->clues }, ret, -ENOENT };
	CLEANUP(search_deinit) struct search search;

	search_init(&search, searcher);
	*ret = (struct debug_finding){};
	for_each_candidate(&search, (struct visit){ subject, check_candidate, &checking });
	return checking.fd;
}

static int hash_candidate(const struct candidate *candidate, void *hash)
{
	const uint64_t identity[] = { candidate->stat.st_dev, candidate->stat.st_ino,
				      timespec_ns(candidate->stat.st_ctim),
				      candidate->stat.st_size };

	*(uint64_t *)hash = hash_bytes(identity, sizeof(identity), *(uint64_t *)hash) | 1;
	return 0;
}

int debug_probe_task(struct reader_call *call)
{
	const struct debug_probe *probe = call->payload;
	const char *next = (const char *)probe->subjects;
	uint64_t hashes[READER_PAYLOAD_MAX / sizeof(struct debug_subject)] = {};
	CLEANUP(search_deinit) struct search search;

	search_init(&search, &probe->searcher);
	for (size_t i = 0; i < probe->n_subjects; i++) {
		const struct debug_subject *subject = (const void *)next;

		for_each_candidate(&search, (struct visit){ subject, hash_candidate, &hashes[i] });
		next += debug_subject_size(subject->path_size);
	}
	call->reply_size = probe->n_subjects * sizeof(hashes[0]);
	memcpy(call->payload, hashes, call->reply_size);
	return 0;
}

int debug_load_task(struct reader_call *call)
{
	struct debug_load *load = call->payload;
	struct elf_facts facts = { .layout = load->layout };
	CLEANUP(closep)
	int fd = debug_search(call, &load->searcher, (const void *)load->subject, &load->finding);

	call->reply_size = sizeof(load->finding);
	if (fd < 0)
		return 0;
	return reader_sandbox_kept(call, load->finding.origin, (int[]){ fd, -1 },
				   elf_write_debug_symbols, &facts, sizeof(facts));
}
