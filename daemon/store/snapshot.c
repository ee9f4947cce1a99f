#include "store/snapshot.h"

#include "store/database.h"

int snapshot_add(struct snapshot *snapshot, struct block *block)
{
	if (RESERVE(snapshot->items, snapshot->capacity, snapshot->n_items + 1) < 0)
		return -ENOMEM;
	snapshot->items[snapshot->n_items++] =
		(struct snapshot_item){ block_ref(block), block->facts, block->table,
					block->bytes };
	return 0;
}

void snapshot_deinit(struct snapshot *snapshot)
{
	if (snapshot->damage)
		disk_give_up(snapshot->disk, snapshot->damage);
	database_close(snapshot->database);
	for (size_t i = 0; i < snapshot->n_items; i++)
		block_unref(snapshot->items[i].block);
	free(snapshot->items);
	*snapshot = (struct snapshot){};
}

static int merge_stored(struct snapshot *snapshot, const struct block_facts *facts,
			struct merge *merge)
{
	int r = 0;

	if (!snapshot->database)
		r = database_open_to_read(disk_path(snapshot->disk), &snapshot->database);
	if (r == 0) {
		struct stored_block stored = { snapshot->database, facts->disk_id };

		r = merge_add_block(merge, (struct block_source){ facts->size, NULL,
								  stored_block_read, &stored });
	}
	if (r == -EBADMSG || r == -EPROTONOSUPPORT)
		snapshot->damage = snapshot->damage ?: r;
	return r;
}

int snapshot_merge_one(struct snapshot *snapshot, size_t index, struct merge *merge)
{
	const struct snapshot_item *item = &snapshot->items[index];

	if (item->table)
		return merge_add_table(merge, item->table);
	if (item->bytes)
		return merge_add_block(merge,
				       (struct block_source){ item->facts.size, item->bytes });
	return merge_stored(snapshot, &item->facts, merge);
}

static int merge_those(struct snapshot *snapshot, struct merge *merge, bool of_names,
		       unsigned int *gaps)
{
	for (size_t i = 0; i < snapshot->n_items; i++) {
		int r = 0;

		if ((snapshot->items[i].facts.stage == STAGE_NAMES) == of_names)
			r = snapshot_merge_one(snapshot, i, merge);
		if (r == -ENOMEM || r == -EMFILE || r == -E2BIG || r == -ECANCELED)
			return r;
		if (r < 0)
			*gaps |= GAP_DAMAGED;
	}
	return 0;
}

int snapshot_merge(struct snapshot *snapshot, struct merge *merge, unsigned int *gaps)
{
	int r = merge_those(snapshot, merge, false, gaps);

	if (r == 0 && merge->rules.parts)
		r = merge_those(snapshot, merge, true, gaps);

	/* An open connection keeps the writer from emptying the write-ahead log. */
	database_close(TAKE(snapshot->database));
	return r;
}

uint64_t snapshot_dictionary_bytes(const struct snapshot *snapshot)
{
	uint64_t n_bytes = 0;

	for (size_t i = 0; i < snapshot->n_items; i++)
		n_bytes += snapshot->items[i].facts.dictionary_bytes;
	return n_bytes;
}
