/* uthash, set up to survive a failed allocation. */
#pragma once

#include "base/set.h"

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);

/*
 * Users choose many of the keys, so the seed is a code address, which ASLR hides from them. A pid
 * and a uid are looked up for every sample, so 4-byte keys are hashed inline.
 */
static inline unsigned int hash_key(const void *key, size_t size)
{
	uint64_t word = 0;

	if (size != sizeof(uint32_t))
		return hash_bytes(key, size, (uintptr_t)hash_bytes);
	memcpy(&word, key, sizeof(uint32_t));
	return set_hash(&word, (struct set_shape){ sizeof(word), sizeof(word) });
}

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_key(key, size))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* Whether the HASH_ADD() of @item just before found its memory. */
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)

/* Empties a table, and passes each of its items to @destructor. */
#define HASH_DESTROY(head, destructor) \
	do { \
		__typeof__(head) item_ = (head); \
		HASH_CLEAR(hh, head); \
		while (item_) { \
			__typeof__(head) next_ = item_->hh.next; \
			destructor(item_); \
			item_ = next_; \
		} \
	} while (0)
