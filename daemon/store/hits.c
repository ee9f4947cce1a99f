#include "store/hits.h"

#include "base/huge_pages.h"

#define WORD_BITS 64
#define EDGES_PER_TOP_WORD (WORD_BITS * WORD_BITS)

/* An entry of `by_edge` holds, from the lowest bits up: the count, the cycles and the kind. */
#define COUNT_BITS 17
#define CYCLES_BITS (COUNT_BITS + 16)
#define KIND_SHIFT (COUNT_BITS + CYCLES_BITS)

_Static_assert(KIND_SHIFT + KIND_BITS <= 64, "a sum must fit its word");

/* scatter() prefetches the entry of the hit this far ahead. */
#define LOOKAHEAD 32

void hit_sums_deinit(struct hit_sums *sums)
{
	free(sums->by_edge);
	*sums = (struct hit_sums){};
}

static int reserve(struct hit_sums *sums, size_t n_edges)
{
	size_t capacity = roundup(2 * n_edges, EDGES_PER_TOP_WORD);
	size_t n_words = capacity / WORD_BITS;

	if (n_edges <= sums->capacity)
		return 0;
	hit_sums_deinit(sums);
	sums->by_edge = calloc(capacity + n_words + n_words / WORD_BITS, sizeof(uint64_t));
	if (!sums->by_edge)
		return -ENOMEM;
	prefer_huge_pages(sums->by_edge, capacity * sizeof(uint64_t));
	sums->used = sums->by_edge + capacity;
	sums->used_words = sums->used + n_words;
	sums->capacity = capacity;
	return 0;
}

static void scatter(const struct hit *hits, size_t n, struct hit_sums sums)
{
	for (size_t i = 0; i < n; i++) {
		struct hit hit = hits[i];
		uint64_t *sum = &sums.by_edge[hit.edge];

		__builtin_prefetch(&sums.by_edge[hits[MIN(i + LOOKAHEAD, n - 1)].edge]);
		*sum = (*sum | (uint64_t)hit.kind << KIND_SHIFT) +
		       ((uint64_t)hit.cycles << COUNT_BITS | 1);
		sums.used[hit.edge / WORD_BITS] |= UINT64_C(1) << hit.edge % WORD_BITS;
		sums.used_words[hit.edge / EDGES_PER_TOP_WORD] |=
			UINT64_C(1) << hit.edge / WORD_BITS % WORD_BITS;
	}
}

/* Writes at @to the rows of the edges in word @word of `used`. Returns where they end. */
static struct row *gather(struct hit_sums sums, size_t word, struct row *to, struct counts *counts)
{
	for (uint64_t bits = EXCHANGE(sums.used[word], 0); bits; bits &= bits - 1) {
		uint32_t edge = word * WORD_BITS + __builtin_ctzll(bits);
		uint64_t sum = EXCHANGE(sums.by_edge[edge], 0);
		struct row row = { sum % (1 << COUNT_BITS),
				   (sum >> COUNT_BITS) % (UINT64_C(1) << CYCLES_BITS), edge };

		counts_note(counts, sum >> KIND_SHIFT, row.count, row.weight);
		*to++ = row;
	}
	return to;
}

int hits_add_up(struct tally *tally, struct hit_sums *sums, size_t n_edges)
{
	size_t n = EXCHANGE(tally->n_hits, 0);
	struct rows *rows = &tally->edges;
	struct counts counts = tally->counts;
	struct row *end;

	if (n == 0)
		return 0;
	if (reserve(sums, n_edges) < 0 || RESERVE(rows->items, rows->capacity, MIN(n, n_edges)) < 0)
		return -ENOMEM;
	scatter(tally->hits, n, *sums);

	end = rows->items;
	for (size_t top = 0; top < howmany(n_edges, EDGES_PER_TOP_WORD); top++)
		for (uint64_t bits = EXCHANGE(sums->used_words[top], 0); bits; bits &= bits - 1)
			end = gather(*sums, top * WORD_BITS + __builtin_ctzll(bits), end, &counts);
	rows->n = end - rows->items;
	tally->counts = counts;
	return 0;
}
