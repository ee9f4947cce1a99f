#include "base/set.h"

#include "base/huge_pages.h"

#define INDEX_SIZE_MIN 16
/* fill_index() prefetches an item's index entry this many items before it writes it. */
#define LOOKAHEAD 16

void set_deinit(struct set *set)
{
	free(set->items);
	free(set->index);
	*set = (struct set){};
}

static size_t items_for_index(size_t size)
{
	return size / 4 * 3;
}

ALWAYS_INLINE void fill_index(struct set *set, struct set_shape shape)
{
	uint32_t hashes[LOOKAHEAD];

	for (uint32_t i = 1; i < set->n + LOOKAHEAD; i++) {
		uint32_t *hash = &hashes[i % LOOKAHEAD];

		if (i > LOOKAHEAD) {
			uint32_t place = *hash;

			while (set->index[place & set->mask])
				place++;
			set->index[place & set->mask] = (*hash & ~set->mask) | (i - LOOKAHEAD);
		}
		if (i < set->n) {
			*hash = set_hash((const char *)set->items + i * shape.item_size, shape);
			__builtin_prefetch(&set->index[*hash & set->mask]);
		}
	}
}

static int reindex(struct set *set, struct set_shape shape, size_t n)
{
	size_t size = INDEX_SIZE_MIN;
	uint32_t *index;

	while (items_for_index(size) < n)
		size *= 2;
	index = calloc(size, sizeof(*index));
	if (!index)
		return -ENOMEM;
	prefer_huge_pages(index, size * sizeof(*index));
	free(EXCHANGE(set->index, index));
	set->mask = size - 1;

	/* Sites, frames and edges have these key sizes. A constant size unrolls set_hash(). */
	if (shape.key_size == 8)
		fill_index(set, (struct set_shape){ shape.item_size, 8 });
	else if (shape.key_size == 24)
		fill_index(set, (struct set_shape){ shape.item_size, 24 });
	else
		fill_index(set, shape);
	return 0;
}

int set_grow(struct set *set, struct set_shape shape, size_t n)
{
	size_t wanted = MAX(set->n, 1) + n, capacity = set->capacity;

	if (wanted > SET_ITEMS_MAX ||
	    array_reserve(&set->items, &capacity, wanted, shape.item_size) < 0)
		return -ENOMEM;
	if (EXCHANGE(set->capacity, capacity) != capacity)
		prefer_huge_pages(set->items, capacity * shape.item_size);
	if (set->n == 0)
		memset(set->items, 0, ++set->n * shape.item_size);

	if ((!set->index || wanted > items_for_index(set->mask + 1)) &&
	    reindex(set, shape, wanted) < 0)
		return -ENOMEM;
	set->room = MIN(set->capacity, items_for_index(set->mask + 1));
	return 0;
}

int set_allocate(struct set *set, struct set_shape shape, size_t n)
{
	void *items = n <= SET_ITEMS_MAX ? calloc(MAX(n, 1), shape.item_size) : NULL;

	if (!items)
		return -ENOMEM;
	set_deinit(set);
	*set = (struct set){ .items = items, .n = MAX(n, 1), .capacity = MAX(n, 1) };
	return 0;
}

int set_copy(struct set *to, const struct set *from, struct set_shape shape)
{
	int r = set_allocate(to, shape, from->n);

	if (r == 0 && from->n > 0)
		memcpy(to->items, from->items, from->n * shape.item_size);
	return r;
}
