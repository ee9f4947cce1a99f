#include "stats/history.h"

#include "protocol.h"

/* Each step divides the next, so that a bucket which serves a coarse one survives the finer. */
static const struct {
	unsigned int window_s;
	unsigned int step_s;
} tiers[] = { { 60, 1 }, { 600, 10 }, { PERFD_WINDOW_MAX_S, 60 } };

unsigned int history_step(uint64_t window_s)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(tiers) && window_s > tiers[i].window_s)
		i++;
	return tiers[i].step_s;
}

uint64_t history_window_start(uint64_t now, uint64_t window_s)
{
	uint64_t start = now - MIN(now, window_s);

	return start - start % history_step(window_s);
}

/* The finest step of any window that reaches back @age_s, or 0 if none does. */
static unsigned int step_at_age(uint64_t age_s)
{
	for (size_t i = 0; i < ARRAY_SIZE(tiers); i++)
		if (age_s <= tiers[i].window_s + tiers[i].step_s)
			return tiers[i].step_s;
	return 0;
}

static void keep_first(struct history *history, struct cap *cap, size_t n)
{
	if (n == history->n_buckets)
		return;
	cap->used -= EXCHANGE(history->n_buckets, n) - n;
	if (n == 0)
		free(TAKE(history->buckets));
	else
		history->buckets = reallocarray(history->buckets, n, sizeof(*history->buckets))
					   ?: history->buckets;
}

void history_deinit(struct history *history, struct cap *cap)
{
	keep_first(history, cap, 0);
}

int history_advance(struct history *history, struct cap *cap, const struct counts *total,
		    uint64_t second)
{
	struct history_bucket *buckets;

	if (counts_all_samples(total) == 0)
		history->first_second = history->last_second = second;
	if (second <= history->last_second)
		return 0;

	history->last_second = second;
	history_age(history, cap, second);
	buckets = reallocarray(history->buckets, history->n_buckets + 1, sizeof(*buckets));
	if (!buckets)
		return -ENOMEM;
	history->buckets = buckets;
	buckets[history->n_buckets++] = (struct history_bucket){ second, *total };
	cap->used++;
	return 0;
}

void history_age(struct history *history, struct cap *cap, uint64_t now)
{
	uint64_t previous = history->first_second;
	size_t n_kept = 0;

	for (size_t i = 0; i < history->n_buckets; i++) {
		uint64_t second = history->buckets[i].second;
		unsigned int step = step_at_age(now - MIN(now, second));

		if (step == 0 || EXCHANGE(previous, second) / step == second / step)
			continue;
		if (n_kept != i)
			history->buckets[n_kept] = history->buckets[i];
		n_kept++;
	}
	keep_first(history, cap, n_kept);
}

void history_halve(struct history *history, struct cap *cap)
{
	size_t n = history->n_buckets;

	for (size_t i = 0; i < n / 2; i++)
		history->buckets[i] = history->buckets[2 * i + 1 + n % 2];
	keep_first(history, cap, n / 2);
}

const struct counts *history_before(const struct history *history, const struct counts *total,
				    uint64_t second)
{
	static const struct counts nothing;
	size_t low = 0, high = history->n_buckets;

	if (second <= history->first_second)
		return &nothing;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (history->buckets[middle].second < second)
			low = middle + 1;
		else
			high = middle;
	}
	return low < history->n_buckets ? &history->buckets[low].before : total;
}
