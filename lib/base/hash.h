/* uthash, set up to survive a failed allocation. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);

/* Users choose many of the keys. They do not know where this function was loaded. */
#define HASH_FUNCTION(key, size, hash) ((hash) = hash_bytes(key, size, (uintptr_t)hash_bytes))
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
