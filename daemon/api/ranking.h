/* Keeps the first `limit` rows of a list, without sorting all the others. */
#pragma once

#include "api/request.h"

/* By name if it has one, then largest key first, then smallest `tie` first. */
struct ranked {
	const char *name;
	uint64_t key;
	uint64_t tie;
	const void *item;
};

struct ranking {
	struct ranked *rows;
	size_t n_rows;
	size_t limit;
	size_t n_matched;
	size_t sort; /* An index into the @sorts of ranking_init(). */
	bool is_reversed;
	const char *search;
	bool full;	  /* rows[limit - 1] is the one to beat, */
	uint64_t key_min; /* which no row without a name and with a smaller key can. */
};

/*
 * Reads the request's `limit`, `reverse`, `search` and `sort`. The first of @sorts is the default.
 */
int ranking_init(struct ranking *ranking, struct request *request, const char *const *sorts,
		 size_t n_sorts);
void ranking_deinit(struct ranking *ranking);

/* Whether @text, which may be NULL, contains the `search`, ignoring case. */
bool ranking_finds(const struct ranking *ranking, const char *text);

/* For ranking_add(). */
void ranking_consider(struct ranking *ranking, const struct ranked *row);

static inline void ranking_add(struct ranking *ranking, struct ranked row)
{
	ranking->n_matched++;
	if (row.name || row.key >= ranking->key_min)
		ranking_consider(ranking, &row);
}

void ranking_sort(struct ranking *ranking);

/* Puts the rows in order, and writes the fields `matched` and `truncated`. */
void ranking_finish(struct ranking *ranking, struct reply *reply);
