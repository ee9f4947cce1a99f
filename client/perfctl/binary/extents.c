#include "perfctl/binary/extents.h"

struct extent {
	uint64_t start;
	uint64_t end;
	uint32_t owner;
	uint32_t outer; /* The index of the extent that it lies in, or NO_EXTENT. */
};

int extents_add(struct extents *extents, Dwarf_Die *die, uint32_t owner)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		/* Linkers give the code that they have discarded an address of 0 or 1. */
		if (start <= 1 || start >= end)
			continue;
		if (RESERVE(extents->items, extents->capacity, extents->n + 1) < 0)
			return -ENOMEM;
		extents->items[extents->n++] = (struct extent){ start, end, owner };
	}
	return 0;
}

static int compare_extents(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end) ?: COMPARE(a->owner, b->owner);
}

/* Goes outward from extent @index to the first that ends after @address. */
static uint32_t widen(const struct extents *extents, uint32_t index, uint64_t address)
{
	while (index != NO_EXTENT && extents->items[index].end <= address)
		index = extents->items[index].outer;
	return index;
}

void extents_finish(struct extents *extents)
{
	if (extents->n > 0)
		qsort(extents->items, extents->n, sizeof(*extents->items), compare_extents);
	for (uint32_t i = 0; i < extents->n; i++)
		extents->items[i].outer = widen(extents, i - 1, extents->items[i].start);
}

uint32_t extents_find(const struct extents *extents, uint64_t address)
{
	uint32_t low = 0, high = extents->n;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (extents->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	low = widen(extents, low - 1, address);
	return low == NO_EXTENT ? NO_EXTENT : extents->items[low].owner;
}
