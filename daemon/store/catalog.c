#include "store/catalog.h"

/* Past this many starts of the daemon, the oldest gaps between them are forgotten. */
#define SPANS_MAX 4096

struct block *block_new(struct catalog *catalog, struct block_facts facts)
{
	struct block *block = malloc(sizeof(*block));

	if (block)
		*block = (struct block){ .facts = facts,
					 .n_refs = 1,
					 .catalog = catalog,
					 .is_current = true,
					 .stepped_ms = catalog->stepped_ms };
	return block;
}

static void block_free(struct block *block)
{
	struct catalog *catalog = block->catalog;

	/* Without memory for this, the next start of perfd removes the block's bytes. */
	if (block->is_unlisted && RESERVE(catalog->unused_ids, catalog->unused_ids_capacity,
					  catalog->n_unused_ids + 1) == 0)
		catalog->unused_ids[catalog->n_unused_ids++] = block->facts.disk_id;
	block_list_deinit(&block->replaced);
	table_free(block->table);
	free(block->bytes);
	free(block);
}

void block_unref(struct block *block)
{
	if (!block)
		return;
	if (--block->n_refs == 0) {
		block_free(block);
	} else if (block->n_refs == 1 && block->is_in_catalog && block->facts.size > 0) {
		/* No snapshot is reading its earlier forms, since the last reference is the
		 * catalog's. */
		table_free(TAKE(block->table));
		if (block->facts.disk_id)
			free(TAKE(block->bytes));
	}
}

int block_list_add(struct block_list *list, struct block *block)
{
	if (RESERVE(list->items, list->capacity, list->n + 1) < 0)
		return -ENOMEM;
	list->items[list->n++] = block_ref(block);
	return 0;
}

void block_list_deinit(struct block_list *list)
{
	FOR_EACH_BLOCK (list, block)
		block_unref(block);
	free(list->items);
	*list = (struct block_list){};
}

void catalog_deinit(struct catalog *catalog)
{
	block_list_deinit(&catalog->blocks);
	block_list_deinit(&catalog->deleted);
	free(catalog->unused_ids);
	free(catalog->losses);
	free(catalog->spans);
}

int catalog_add(struct catalog *catalog, struct block *block)
{
	struct block_list *list = &catalog->blocks;
	size_t i = list->n;

	if (block_list_add(list, block) < 0)
		return -ENOMEM;
	for (; i > 0 && list->items[i - 1]->facts.start_ms > block->facts.start_ms; i--)
		list->items[i] = list->items[i - 1];
	list->items[i] = block;
	block->is_in_catalog = true;
	return 0;
}

/*
 * Removes @block. Its copy on the disk, and any that it replaces, go to @unlisting, which has room.
 */
static void take_out(struct catalog *catalog, struct block *block, struct block_list *unlisting)
{
	struct block_list *list = &catalog->blocks;
	size_t i = 0;

	if (block->facts.disk_id)
		block_list_add(unlisting, block);
	FOR_EACH_BLOCK (&block->replaced, older)
		block_list_add(unlisting, older);

	while (list->items[i] != block)
		i++;
	memmove(&list->items[i], &list->items[i + 1], (--list->n - i) * sizeof(block));
	block->is_in_catalog = false;
	block_unref(block);
}

int catalog_replace(struct catalog *catalog, struct block *const *old, size_t n_old,
		    struct block *block)
{
	struct block_list *replaced = &block->replaced;
	size_t n = n_old;

	for (size_t i = 0; i < n_old; i++)
		n += old[i]->replaced.n;
	if (RESERVE(replaced->items, replaced->capacity, n) < 0 || catalog_add(catalog, block) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < n_old; i++)
		take_out(catalog, old[i], replaced);
	return 0;
}

int catalog_delete(struct catalog *catalog, struct block *block)
{
	struct block_list *deleted = &catalog->deleted;

	if (RESERVE(deleted->items, deleted->capacity, deleted->n + block->replaced.n + 1) < 0)
		return -ENOMEM;
	take_out(catalog, block, deleted);
	return 0;
}

void catalog_add_loss(struct catalog *catalog, uid_t uid, int64_t until_ms, uint64_t n_samples)
{
	size_t i = 0;

	while (i < catalog->n_losses && catalog->losses[i].uid != uid)
		i++;
	if (RESERVE(catalog->losses, catalog->losses_capacity, i + 1) < 0)
		return;
	if (i == catalog->n_losses)
		catalog->losses[catalog->n_losses++] = (struct loss){ uid };
	catalog->losses[i].until_ms = MAX(catalog->losses[i].until_ms, until_ms);
	catalog->losses[i].n_samples += n_samples;
}

static void insert_span(struct catalog *catalog, size_t from_end, struct span span)
{
	struct span *spans;
	size_t index;

	if (RESERVE(catalog->spans, catalog->spans_capacity, catalog->n_spans + 1) < 0)
		return;
	spans = catalog->spans;
	if (catalog->n_spans == SPANS_MAX) {
		spans[1].start_ms = MIN(spans[0].start_ms, spans[1].start_ms);
		memmove(spans, spans + 1, --catalog->n_spans * sizeof(span));
	}
	from_end = MIN(from_end, catalog->n_spans);
	index = catalog->n_spans++ - from_end;
	memmove(&spans[index + 1], &spans[index], from_end * sizeof(span));
	spans[index] = span;
}

void catalog_add_span(struct catalog *catalog, struct span span)
{
	insert_span(catalog, 1, span);
}

/*
 * Blocks of an earlier start that end in the future show that the clock is behind, as after a boot
 * without a battery. So much of a step forward is a correction, and counts towards their age.
 */
static void age_by_correction(struct catalog *catalog, int64_t step_ms)
{
	int64_t behind_ms = 0;

	FOR_EACH_BLOCK (&catalog->blocks, block)
		if (!block->is_current)
			behind_ms = MAX(behind_ms, -block_age_ms(block));
	FOR_EACH_BLOCK (&catalog->blocks, block)
		if (!block->is_current)
			block->stepped_ms += MIN(behind_ms, step_ms);
}

void catalog_advance(struct catalog *catalog, int64_t now_ms, int64_t step_ms)
{
	if (step_ms > 0)
		age_by_correction(catalog, step_ms);
	if (catalog->now_ms == 0 || step_ms != 0 || catalog->n_spans == 0) {
		insert_span(catalog, 0, (struct span){ now_ms, now_ms });
		catalog->started_ms = MIN(catalog->started_ms ?: now_ms, now_ms);
		catalog->stepped_ms += step_ms;
	}
	catalog->now_ms = now_ms;
	if (catalog->n_spans > 0) {
		struct span *current = &catalog->spans[catalog->n_spans - 1];

		current->end_ms = MAX(current->end_ms, now_ms);
	}
}

void catalog_trim(struct catalog *catalog, int64_t time_ms)
{
	size_t n = 0;

	for (size_t i = 0; i < catalog->n_spans; i++)
		if (catalog->spans[i].end_ms >= time_ms)
			catalog->spans[n++] =
				(struct span){ MAX(catalog->spans[i].start_ms, time_ms),
					       catalog->spans[i].end_ms };
	catalog->n_spans = EXCHANGE(n, 0);

	for (size_t i = 0; i < catalog->n_losses; i++)
		if (catalog->losses[i].until_ms >= time_ms)
			catalog->losses[n++] = catalog->losses[i];
	catalog->n_losses = n;
}
