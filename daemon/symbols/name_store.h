/*
 * Symbol names, compressed in blocks: most are never looked at, and they outweigh their addresses
 * several times. A name's id is its block's number and its place in the block. A block lives while
 * any of its names is referenced.
 */
#pragma once

#include "base/cap.h"

#define NAME_MAX_BYTES 65536 /* Longer names are cut. */
#define NAME_INDEX_BITS 8
#define NAMES_PER_BLOCK (1U << NAME_INDEX_BITS)
#define NAME_BLOCK_TARGET_BYTES 8192
#define NAME_BLOCK_MAX_BYTES (NAME_BLOCK_TARGET_BYTES + NAME_MAX_BYTES + 1)
#define NAME_BLOCKS_MAX (1U << (32 - NAME_INDEX_BITS))

struct name_slot {
	char *packed; /* NULL in a free slot, where `n_refs` is the next free one plus 1. */
	uint32_t size;
	uint32_t n_refs;
	uint64_t serial;
	uid_t payer; /* Whose share of the cap it counts against. */
};

struct name_store {
	struct cap *cap; /* In bytes, which the tables that use this store count against too. */
	struct name_slot *slots;
	size_t n_slots;
	size_t capacity;
	uint32_t first_free; /* Plus 1. */
	uint64_t last_serial;

	/* The block that was last decompressed, and where its names start, as far as is known. */
	uint64_t open_serial;
	size_t open_size;
	size_t n_open_offsets;
	uint32_t open_offsets[NAMES_PER_BLOCK];
	char open_text[NAME_BLOCK_MAX_BYTES + 1];
};

void name_store_deinit(struct name_store *store);

/*
 * Takes @packed, also on failure. Returns the number of the block, which has one reference; or
 * -ENOMEM; or -ENOSPC at the cap.
 */
int name_store_add_block(struct name_store *store, uid_t payer, char *packed, uint32_t size);

static inline void name_ref(struct name_store *store, uint32_t name)
{
	store->slots[name >> NAME_INDEX_BITS].n_refs++;
}

void name_unref(struct name_store *store, uint32_t name);

/* Valid until the next call. Empty if the block is damaged. */
const char *name_text(struct name_store *store, uint32_t name);

/* A number that no other name of this store has had, or will have. */
static inline uint64_t name_serial(const struct name_store *store, uint32_t name)
{
	return store->slots[name >> NAME_INDEX_BITS].serial << NAME_INDEX_BITS |
	       name % NAMES_PER_BLOCK;
}

static inline bool name_is_newer(const struct name_store *store, uint32_t a, uint32_t b)
{
	return store->slots[a >> NAME_INDEX_BITS].serial >
	       store->slots[b >> NAME_INDEX_BITS].serial;
}
