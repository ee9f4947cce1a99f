/*
 * The stripped files that each user's samples lie in, and the search for their debug files.
 *
 * A module gets the debug file that is there when it is loaded, if that has AUDIENCE_ALL. This
 * finds the rest: one that is installed later, and one in a user's own debuginfod cache. Each
 * stripped file of each user is a struct debug_need. A round asks a reader which candidates there
 * are, and has only new ones opened. Rounds run when a query asks for names, and otherwise seldom.
 */
#pragma once

#include "base/hash.h"
#include "profile/stripped.h"
#include "reader/pool.h"
#include "symbols/elf/debug_search.h"
#include "symbols/symbol_table.h"

struct debug_need {
	uint64_t hash; /* stripped_file_hash(). */
	struct debug_subject *subject;
	struct elf_segment *segments;
	size_t n_segments;
	uint64_t used_ns;

	uint64_t candidates; /* A hash of the candidate files that were last tried. */
	bool must_load;
	bool has_news; /* The fields below have changed, and history is not named yet. */

	enum audience audience;	    /* Of the debug file that was found. */
	enum debug_verdict verdict; /* Why a candidate was refused, if none was found. */
	char *debug_path;	    /* Of the found or refused file; or NULL. */
	uint64_t origin;
	struct symbol_table *symbols; /* Freed by debug_files_tidy() when long unused. */
	UT_hash_handle hh;
};

struct debug_user {
	struct job job;
	struct debug_files *files;
	uid_t uid;
	struct debug_need *needs;
	char cache[HANDED_CACHE_SIZE];

	/* A round probes all needs in batches, and then loads those that have new candidates. */
	bool is_in_round;
	bool is_naming; /* resolve/debug_names.c sets it while it names history. */
	bool wants_round;
	bool has_new_needs;
	struct debug_need *cursor;
	size_t n_in_batch;
	uint64_t began_ns;
	uint64_t probing_ns; /* How long the last round's probes took. */
	UT_hash_handle hh;
};

struct debug_files {
	/* resolver_init() and debug_names_init() set these. */
	struct reader_pool *readers;
	struct name_store *names;
	struct cap *cap;
	bool is_replay;
	void (*found)(void *context, struct debug_user *user); /* Some needs have `has_news`. */
	void *context;

	struct debug_user *users;
};

/* Call it once the readers have gone. */
void debug_files_deinit(struct debug_files *files);

/*
 * Notes that @uid has samples in unnamed code of @file, in @target. The result is valid until
 * debug_files_tidy(). It is NULL at the cap, and if @file has no build id and no debug link.
 */
struct debug_need *debug_files_need(struct debug_files *files, uid_t uid,
				    const struct stripped_file *file, struct target target);

/* The same for a file that only history has. */
void debug_files_recall(struct debug_files *files, uid_t uid, const struct stripped_file *file);

struct debug_need *debug_user_find(const struct debug_user *user, uint64_t hash);

/* Starts the rounds that are due. With @is_asked, a query waits for names. */
void debug_files_search(struct debug_files *files, bool is_asked);

/*
 * Starts a round for @uid, or for all if that is root. From now on those also search @cache, unless
 * that is NULL. Returns 0 or -ENOMEM.
 */
int debug_files_search_again(struct debug_files *files, uid_t uid, const char *cache);

/* Whether a round that began after @since_ns is still looking, or has found something to load. */
bool debug_files_are_probing(const struct debug_files *files, uint64_t since_ns);
bool debug_files_are_loading(const struct debug_files *files, uint64_t since_ns);

/* Frees the symbols that have been unused since @before_ns, and makes room under the cap. */
void debug_files_tidy(struct debug_files *files, uint64_t before_ns);
