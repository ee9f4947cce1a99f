/*
 * The reader's side of debug files: finds them, and judges whose code each may name.
 *
 * Anyone can make a file with any build id. So a debug file names a program for all users only if
 * root or the program's owner made it, and it is no secret; judge() has the rules. The names in any
 * other are shown only to the user who owns it, and to root.
 */
#pragma once

#include "reader/reader.h"
#include "reader/target.h"
#include "symbols/elf/elf_parsers.h"

#define HANDED_CACHE_SIZE 512

enum audience {
	AUDIENCE_NOBODY,
	AUDIENCE_ROOT, /* It names the user's samples, but only root sees that. */
	AUDIENCE_USER,
	AUDIENCE_ALL,
};

/* One user's search. */
struct debug_searcher {
	uid_t user; /* Whose samples; UID_UNKNOWN in a replay, where the one user may see all. */
	bool is_thorough; /* It also looks in users' caches, and tells of files that it refuses. */

	/* debuginfod caches that the user and root have named; or empty. */
	char caches[2][HANDED_CACHE_SIZE];
};

/* A stripped file. */
struct debug_subject {
	struct target target; /* A process that has run it, or all zeros. */
	uid_t owner;
	struct debug_clues clues;
	uint16_t path_size;
	char path[]; /* Or empty. */
};

struct debug_finding {
	enum audience audience;	    /* AUDIENCE_NOBODY if no file matches. */
	enum debug_verdict verdict; /* Unless this is DEBUG_MATCHES, why `path` was refused. */
	uint64_t origin;
	char path[PATH_MAX];
};

static inline size_t debug_subject_size(size_t path_size)
{
	return roundup(offsetof(struct debug_subject, path) + path_size, sizeof(uint64_t));
}

/* Returns a descriptor of the first file that matches, or -ENOENT. */
int debug_search(struct reader_call *call, const struct debug_searcher *searcher,
		 const struct debug_subject *subject, struct debug_finding *ret);

/*
 * The payload of READER_PROBE_DEBUG_FILES. The reply has a uint64_t for each subject: a hash of the
 * files that a search would try, or 0 if there are none.
 */
struct debug_probe {
	struct debug_searcher searcher;
	uint64_t n_subjects;
	uint64_t subjects[]; /* One after the other. */
};

int debug_probe_task(struct reader_call *call);

/* The payload of READER_LOAD_DEBUG_FILE. If a file is found, the reply's is its symbol table. */
struct debug_load {
	struct debug_finding finding; /* The reply. */
	struct debug_searcher searcher;
	struct elf_layout layout;
	uint64_t subject[];
};

int debug_load_task(struct reader_call *call);

/* Where `perf record` has kept its copy called @kind of the build @id. */
bool perf_cache_path(const struct build_id *id, const char *kind, char ret[PATH_MAX]);
