#include "api/ranking.h"

#include "protocol.h"

#define LIMIT_DEFAULT 50
#define SPARE_ROWS 16

static size_t capacity(const struct ranking *ranking)
{
	return 2 * ranking->limit + SPARE_ROWS;
}

int ranking_init(struct ranking *ranking, struct request *request, const char *const *sorts,
		 size_t n_sorts)
{
	uint64_t limit = LIMIT_DEFAULT;
	int r = request_number(request, "limit", 0, PERFD_LIMIT_MAX, &limit)
			?: request_choice(request, "sort", sorts, n_sorts, &ranking->sort)
 ?: request_flag(request, "reverse", &ranking->is_reversed);

	if (r < 0)
		return r;
	ranking->limit = limit;
	ranking->search = request_text(request, "search");
	ranking->rows = reallocarray(NULL, capacity(ranking), sizeof(*ranking->rows));
	return ranking->rows ? 0 : -ENOMEM;
}

void ranking_deinit(struct ranking *ranking)
{
	free(TAKE(ranking->rows));
}

bool ranking_finds(const struct ranking *ranking, const char *text)
{
	return !ranking->search || strcasestr(text ?: "", ranking->search);
}

static int compare(const void *left, const void *right, void *ranking)
{
	const struct ranked *a = left, *b = right;
	int by_name = a->name && b->name ? strcmp(a->name, b->name) : COMPARE(!a->name, !b->name);
	int order = by_name ?: COMPARE(b->key, a->key) ?: COMPARE(a->tie, b->tie);

	return ((const struct ranking *)ranking)->is_reversed ? -order : order;
}

void ranking_sort(struct ranking *ranking)
{
	qsort_r(ranking->rows, ranking->n_rows, sizeof(*ranking->rows), compare, ranking);
	ranking->full = ranking->n_rows >= ranking->limit;
	ranking->n_rows = MIN(ranking->n_rows, ranking->limit);
	if (ranking->full && ranking->n_rows > 0 && !ranking->is_reversed &&
	    !ranking->rows[ranking->n_rows - 1].name)
		ranking->key_min = ranking->rows[ranking->n_rows - 1].key;
}

void ranking_consider(struct ranking *ranking, const struct ranked *row)
{
	if (ranking->limit == 0 ||
	    (ranking->full && compare(row, &ranking->rows[ranking->limit - 1], ranking) >= 0))
		return;
	ranking->rows[ranking->n_rows++] = *row;
	if (ranking->n_rows == capacity(ranking))
		ranking_sort(ranking);
}

void ranking_finish(struct ranking *ranking, struct reply *reply)
{
	ranking_sort(ranking);
	reply_number(reply, "matched", ranking->n_matched);
	reply_bool(reply, "truncated", ranking->n_matched > ranking->n_rows);
}
