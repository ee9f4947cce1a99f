/*
 * A profile's counts by binary, as optimizers want them: in file offsets, and added up over all
 * copies of one build. Anyone can forge a build id, so callers keep users' profiles apart.
 */
#pragma once

#include "profile/profile.h"

enum binary_kind {
	BINARY_FILE,
	BINARY_JIT,   /* The samples of one JIT function of one program. */
	BINARY_OTHER, /* Samples of the kernel, the vDSO or unknown memory, without addresses. */
};

struct binary_total {
	uint64_t key; /* A hash of its build id, inode or name, equal from query to query. */

	enum binary_kind kind;
	const struct object *object; /* The first of its objects. */
	const char *path;	     /* For a JIT function, its program's. */
	const char *function;
	bool is_program;
	uint64_t n_samples;
	uint64_t cpu_ns;
	uint64_t n_branches; /* With either end in it. */
};

/* Numbered from 1 to before `set.n`. */
struct binaries {
	struct profile *profile;
	struct set set;
	uint32_t *by_object;
};

#define OFFSET_ELSEWHERE UINT64_MAX

/*
 * A taken branch and the straight run after it; or, if `type` is N_BRANCH_TYPES, samples at `from`.
 */
struct binary_row {
	uint64_t from;
	uint64_t to;
	uint32_t run;
	uint32_t type;

	uint64_t count;
	uint64_t n_mispredicted;
};

#define BINARY_ROW_SHAPE SHAPE(struct binary_row, offsetof(struct binary_row, count))

/* Whether a branch instruction took @edge, and it neither entered nor left the kernel. */
bool edge_is_plain(const struct table *table, const struct edge *edge);

/* These return 0 or -ENOMEM. */
int binaries_init(struct binaries *binaries, struct profile *profile);
int binaries_rows(struct binaries *binaries, uint32_t number, struct set *rows);

void binaries_deinit(struct binaries *binaries);

static inline struct binary_total *binaries_get(const struct binaries *binaries, uint32_t number)
{
	return (struct binary_total *)binaries->set.items + number;
}
