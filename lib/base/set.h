/*
 * Gives each distinct key a number: a dense array of items, and an open-addressed index to it.
 * Every sampled branch is looked up in one, which uthash would make three times as large and slow.
 *
 * An item starts with its key, which is a multiple of 8 bytes and has no padding. Items are
 * numbered in the order of adding. Item 0 is all zeros, and stands for none.
 */
#pragma once

#include "util.h"

#define SET_ITEMS_MAX (UINT32_C(1) << 30)

struct set {
	void *items;
	/*
	 * Each entry: an item's number in the bits of `mask`, and its hash in the rest. May be
	 * NULL.
	 */
	uint32_t *index;
	uint32_t n; /* Counts item 0, unless the set has never been allocated. */
	uint32_t capacity;
	uint32_t mask;
	uint32_t room; /* How many items fit before `items` or `index` has to grow. */
};

/* The sizes of an item and of its key. Callers pass constants, so the loops below unroll. */
struct set_shape {
	size_t item_size;
	size_t key_size;
};

void set_deinit(struct set *set);

/* Makes room for @n more items. Returns 0 or -ENOMEM. */
int set_grow(struct set *set, struct set_shape shape, size_t n);

/* Gives an empty set @n zeroed items and no index, for the caller to fill in. */
int set_allocate(struct set *set, struct set_shape shape, size_t n);

/* For a set that will only be read by number. Adding to it would build the index again. */
static inline void set_drop_index(struct set *set)
{
	free(TAKE(set->index));
	set->mask = set->room = 0;
}

/* Copies the items but not the index. */
int set_copy(struct set *to, const struct set *from, struct set_shape shape);

static inline size_t set_bytes(const struct set *set, struct set_shape shape)
{
	return set->n * shape.item_size + (set->index ? set->mask * sizeof(*set->index) : 0);
}

static inline int set_reserve(struct set *set, struct set_shape shape, size_t n)
{
	return set->items && set->n + n <= set->room ? 0 : set_grow(set, shape, n);
}

/* Sampled programs choose the keys, so the seed is a code address, which ASLR hides from them. */
ALWAYS_INLINE uint32_t set_hash(const void *key, struct set_shape shape)
{
	uint64_t secret = (uintptr_t)set_grow * UINT64_C(0x9e3779b97f4a7c15), hash = secret;

#pragma GCC unroll 2
	for (size_t i = 0; i < shape.key_size; i += 2 * sizeof(uint64_t)) {
		uint64_t words[2] = {};
		unsigned __int128 product;

		memcpy(words, (const char *)key + i, MIN(sizeof(words), shape.key_size - i));
		product = (unsigned __int128)(words[0] ^ hash) * (words[1] ^ ~secret << 1 ^ 1);
		hash = (uint64_t)product ^ (uint64_t)(product >> 64);
	}
	return hash * UINT64_C(0xd6e8feb86659fd93) >> 32;
}

ALWAYS_INLINE bool set_keys_equal(const void *a, const void *b, struct set_shape shape)
{
	uint64_t differing = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < shape.key_size; i += sizeof(uint64_t)) {
		uint64_t left, right;

		memcpy(&left, (const char *)a + i, sizeof(left));
		memcpy(&right, (const char *)b + i, sizeof(right));
		differing |= left ^ right;
	}
	return !differing;
}

/* The index entry of @key's item, or the empty one where that belongs. */
ALWAYS_INLINE uint32_t *set_probe(const struct set *set, struct set_shape shape, const void *key,
				  uint32_t hash)
{
	for (uint32_t i = hash;; i++) {
		uint32_t *entry = &set->index[i & set->mask];
		const char *item =
			(const char *)set->items + (*entry & set->mask) * shape.item_size;

		if (!*entry || ((*entry ^ hash) <= set->mask && set_keys_equal(item, key, shape)))
			return entry;
	}
}

/* Returns the number of the item with @item's key, adding @item if need be. There must be room. */
ALWAYS_INLINE uint32_t set_insert(struct set *set, struct set_shape shape, const void *item,
				  uint32_t hash)
{
	uint32_t *entry = set_probe(set, shape, item, hash);

	if (!*entry) {
		memcpy((char *)set->items + set->n * shape.item_size, item, shape.item_size);
		*entry = (hash & ~set->mask) | set->n++;
	}
	return *entry & set->mask;
}

/* Like set_insert(), but makes room. Returns 0 without memory. */
ALWAYS_INLINE uint32_t set_add(struct set *set, struct set_shape shape, const void *item)
{
	if (set_reserve(set, shape, 1) < 0)
		return 0;
	return set_insert(set, shape, item, set_hash(item, shape));
}

/* Returns 0 if no item has @key. */
ALWAYS_INLINE uint32_t set_find(const struct set *set, struct set_shape shape, const void *key)
{
	return set->index ? *set_probe(set, shape, key, set_hash(key, shape)) & set->mask : 0;
}
