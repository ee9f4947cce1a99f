#include "profile/rows.h"

/* Fewer rows than this are not worth adding up before they are all in. */
#define ROWS_WORTH_SORTING 16384
#define ROWS_AT_FIRST 8
#define INSERTION_SORT_MAX 24
#define RADIX_BITS_MAX 11

void rows_deinit(struct rows *rows)
{
	free(rows->items);
	*rows = (struct rows){};
}

bool rows_make_room(struct rows *rows)
{
	if (rows->n >= ROWS_WORTH_SORTING)
		rows_sort(rows);
	if (RESERVE(rows->items, rows->capacity, MAX(2 * rows->n, ROWS_AT_FIRST)) < 0)
		rows->failed = true;
	return rows->n < rows->capacity;
}

static void insertion_sort(struct row *rows, size_t n)
{
	for (size_t i = 1; i < n; i++) {
		struct row row = rows[i];
		size_t j = i;

		for (; j > 0 && rows[j - 1].id > row.id; j--)
			rows[j] = rows[j - 1];
		rows[j] = row;
	}
}

/* Sorts by the lowest @n_bits of the ids. Returns the array that holds the result. */
static struct row *radix_sort(struct row *rows, struct row *spare, size_t n, unsigned int n_bits)
{
	unsigned int widest = MIN(64 - __builtin_clzll(n), RADIX_BITS_MAX);
	unsigned int n_passes = howmany(n_bits, widest), width = howmany(n_bits, n_passes);
	uint32_t places[1 << RADIX_BITS_MAX], mask = (1U << width) - 1;

	for (unsigned int shift = 0; shift < n_bits; shift += width) {
		uint32_t sum = 0;

		memset(places, 0, (mask + 1) * sizeof(*places));
		for (size_t i = 0; i < n; i++)
			places[rows[i].id >> shift & mask]++;
		for (uint32_t digit = 0; digit <= mask; digit++)
			sum += EXCHANGE(places[digit], sum);
		for (size_t i = 0; i < n; i++)
			spare[places[rows[i].id >> shift & mask]++] = rows[i];
		spare = EXCHANGE(rows, spare);
	}
	return rows;
}

static int compare_rows(const void *a, const void *b)
{
	return COMPARE(((const struct row *)a)->id, ((const struct row *)b)->id);
}

void rows_sort(struct rows *rows)
{
	CLEANUP(freep) struct row *spare = NULL;
	struct row *sorted = rows->items;
	uint32_t varying = 0;
	bool ascends = true;
	size_t n = 0;

	for (size_t i = 1; i < rows->n; i++) {
		varying |= sorted[i].id ^ sorted[0].id;
		ascends &= sorted[i].id > sorted[i - 1].id;
	}
	if (ascends)
		return;

	if (rows->n <= INSERTION_SORT_MAX || !varying)
		insertion_sort(sorted, rows->n);
	else if ((spare = reallocarray(NULL, rows->n, sizeof(*spare))))
		sorted = radix_sort(sorted, spare, rows->n, 32 - __builtin_clz(varying));
	else
		qsort(sorted, rows->n, sizeof(*sorted), compare_rows);

	for (size_t i = 0; i < rows->n; i++) {
		if (n > 0 && rows->items[n - 1].id == sorted[i].id) {
			rows->items[n - 1].count += sorted[i].count;
			rows->items[n - 1].weight += sorted[i].weight;
		} else {
			rows->items[n++] = sorted[i];
		}
	}
	rows->n = n;
}

void rows_encode(const struct rows *rows, struct buffer *out)
{
	uint8_t *to = buffer_room(out, 1 + rows->n * 3 * VARINT_MAX_BYTES);
	struct row last = { .count = 1 };
	uint64_t any_weight = 0;

	if (!to)
		return;
	FOR_EACH_ROW (rows, row)
		any_weight |= row->weight;
	*to++ = any_weight != 0;

	/* The branches of one path have neighbouring ids and equal counts, and so take a 0 each. */
	FOR_EACH_ROW (rows, row) {
		to = varint_put(to,
				2 * (uint64_t)(row->id - last.id - 1) + (row->count != last.count));
		if (row->count != last.count)
			to = varint_put(to, row->count);
		if (any_weight)
			to = varint_put(to, row->weight);
		last = *row;
	}
	buffer_end_at(out, to);
}
