#include "symbols/name_store.h"

#include <lz4.h>

/* A block's cost beyond its bytes: its slot, and what malloc adds. */
#define BLOCK_OVERHEAD (sizeof(struct name_slot) + 16)

void name_store_deinit(struct name_store *store)
{
	free(TAKE(store->slots));
}

int name_store_add_block(struct name_store *store, uid_t payer, char *packed, uint32_t size)
{
	CLEANUP(freep) char *bytes = packed;
	uint32_t number = store->first_free ? store->first_free - 1 : store->n_slots;

	if (RESERVE(store->slots, store->capacity, number + 1) < 0)
		return -ENOMEM;
	if (number >= NAME_BLOCKS_MAX || !cap_take_for(store->cap, payer, size + BLOCK_OVERHEAD))
		return -ENOSPC;

	/* Serials tell JIT functions apart in history, so they must not repeat after a restart. */
	store->last_serial = store->last_serial ?: now_ns(CLOCK_REALTIME) / NS_PER_US;
	if (store->first_free)
		store->first_free = store->slots[number].n_refs;
	else
		store->n_slots++;
	store->slots[number] =
		(struct name_slot){ TAKE(bytes), size, 1, ++store->last_serial, payer };
	return number;
}

void name_unref(struct name_store *store, uint32_t name)
{
	uint32_t number = name >> NAME_INDEX_BITS;
	struct name_slot *slot = &store->slots[number];

	if (--slot->n_refs > 0)
		return;
	cap_refund(store->cap, slot->payer, slot->size + BLOCK_OVERHEAD);
	free(TAKE(slot->packed));
	slot->n_refs = EXCHANGE(store->first_free, number + 1);
}

static void open_block(struct name_store *store, const struct name_slot *slot)
{
	int size = LZ4_decompress_safe(slot->packed, store->open_text, slot->size,
				       NAME_BLOCK_MAX_BYTES);

	store->open_size = MAX(size, 0);
	store->open_text[store->open_size] = '\0';
	store->open_serial = slot->serial;
	store->n_open_offsets = 1;
}

const char *name_text(struct name_store *store, uint32_t name)
{
	const struct name_slot *slot = &store->slots[name >> NAME_INDEX_BITS];
	uint32_t *offsets = store->open_offsets;

	if (store->open_serial != slot->serial)
		open_block(store, slot);
	for (size_t i = store->n_open_offsets; i <= name % NAMES_PER_BLOCK; i++) {
		size_t next = offsets[i - 1] + strlen(store->open_text + offsets[i - 1]) + 1;

		offsets[store->n_open_offsets++] = MIN(next, store->open_size);
	}
	return store->open_text + offsets[name % NAMES_PER_BLOCK];
}
