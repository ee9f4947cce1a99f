#include "profile/bulk.h"

#define BATCH_SIZE 128

struct batch {
	struct import *import;
	const struct sum *sums;
	struct rows *rows;

	size_t n;
	uint32_t ids[BATCH_SIZE]; /* Numbers in the source table. */

	/* The keys to look up in the target. One that is all zeros is left to import.c. */
	union {
		struct frame frame;
		struct edge edge;
	} keys[BATCH_SIZE];
};

/* Gives each key's number in @set, or 0. On a collision of hashes it may give 0 for a known key. */
ALWAYS_INLINE void find_keys(const struct batch *batch, const struct set *set,
			     struct set_shape shape, uint32_t *ret)
{
	const char *items = set->items;

	for (size_t i = 0; i < batch->n; i++) {
		ret[i] = set_hash(&batch->keys[i], shape);
		__builtin_prefetch(&set->index[ret[i] & set->mask]);
	}
	for (size_t i = 0; i < batch->n; i++) {
		uint32_t place = ret[i], entry;

		while ((entry = set->index[place & set->mask]) && (entry ^ ret[i]) > set->mask)
			place++;
		ret[i] = entry & set->mask;
		__builtin_prefetch(items + ret[i] * shape.item_size);
	}
	for (size_t i = 0; i < batch->n; i++)
		ret[i] *= set_keys_equal(items + ret[i] * shape.item_size, &batch->keys[i], shape);
}

static inline uint32_t *hint_of(const struct table *table, enum part part, uint32_t number)
{
	if (part == PART_STACKS)
		return &table_frame(table, number)->hint;
	return &table_edge(table, number)->hint;
}

ALWAYS_INLINE int finish_batch(struct batch *batch, enum part part)
{
	struct import *import = batch->import;
	struct table *target = import->target;
	struct rows *rows = batch->rows;
	uint32_t numbers[BATCH_SIZE] = {};

	/* Reserving now keeps rows_add() from sorting the rows, which would outdate the hints. */
	if (RESERVE(rows->items, rows->capacity, rows->n + BATCH_SIZE) < 0)
		return -ENOMEM;
	if (part == PART_STACKS && target->frames.index)
		find_keys(batch, &target->frames, FRAME_SHAPE, numbers);
	if (part == PART_EDGES && target->edges.index)
		find_keys(batch, &target->edges, EDGE_SHAPE, numbers);

	for (size_t i = 0; i < batch->n; i++) {
		uint32_t id = batch->ids[i];

		if (part == PART_STACKS)
			import->frames[id] = numbers[i] = numbers[i] ?: import_frame(import, id);
		else
			numbers[i] = numbers[i] ?: import_edge(import, id);
		__builtin_prefetch(&rows->items[MIN(*hint_of(target, part, numbers[i]), rows->n)]);
	}
	for (size_t i = 0; i < batch->n; i++) {
		struct sum sum = batch->sums[batch->ids[i]];

		if (sum.count > 0 && numbers[i])
			rows_add(rows, hint_of(target, part, numbers[i]),
				 (struct row){ sum.count, sum.weight, numbers[i] });
	}
	batch->n = 0;
	return 0;
}

/* The target's location, if importing changes nothing but the object's number; else 0. */
static inline uint64_t plain_location(const struct import *import, uint64_t location)
{
	uint32_t object = import->objects[location_object(location)];

	if (!object || (import->rules.hides_kernel && table_is_kernel(import->source, location)))
		return 0;
	return location_make(object, location_offset(location));
}

static struct frame frame_key(struct import *import, uint32_t id)
{
	const struct frame *frame = table_frame(import->source, id);
	uint32_t *site = &import->sites[frame->site];
	uint64_t location =
		*site ? 0 : plain_location(import, *table_site(import->source, frame->site));

	if (location)
		*site = table_add_site(import->target, location);
	return *site ? (struct frame){ import->frames[frame->parent], *site } : (struct frame){};
}

static struct edge edge_key(const struct import *import, uint32_t id)
{
	struct edge edge = *table_edge(import->source, id);

	edge.from = plain_location(import, edge.from);
	edge.to = plain_location(import, edge.to);
	return edge.from && edge.to && !edge.context ? edge : (struct edge){};
}

/*
 * Lists the frames of the stacks that have counts, outermost first. Those of depth D end before
 * @ends[D]. Returns NULL without memory.
 */
static uint32_t *order_by_depth(const struct table *table, const struct sum *sums,
				uint32_t ends[TABLE_DEPTH_MAX + 1])
{
	uint32_t n = table->frames.n, start = 0;
	CLEANUP(freep) uint16_t *depths = calloc(n, sizeof(*depths));
	uint32_t *order = depths ? reallocarray(NULL, n, sizeof(*order)) : NULL;

	if (!order)
		return NULL;

	/*
	 * First mark with 1 each frame that has a count, and its callers. Others stay at depth 0.
	 */
	for (uint32_t i = n; i-- > 1;) {
		depths[i] |= sums[i].count > 0;
		depths[table_frame(table, i)->parent] |= depths[i];
	}
	depths[0] = 0;
	for (uint32_t i = 1; i < n; i++) {
		depths[i] *= MIN(depths[table_frame(table, i)->parent] + 1, TABLE_DEPTH_MAX);
		ends[depths[i]]++;
	}
	for (size_t depth = 0; depth <= TABLE_DEPTH_MAX; depth++)
		start += EXCHANGE(ends[depth], start);
	for (uint32_t i = 1; i < n; i++)
		order[ends[depths[i]]++] = i;
	return order;
}

/* A frame's key has its parent's number, so a batch holds frames of one depth. */
static int add_by_depth(struct batch *batch)
{
	const struct table *source = batch->import->source;
	uint32_t ends[TABLE_DEPTH_MAX + 1] = {};
	CLEANUP(freep) uint32_t *order = order_by_depth(source, batch->sums, ends);
	int r = order ? 0 : -ENOMEM;

	for (size_t depth = 1; r == 0 && depth <= TABLE_DEPTH_MAX; depth++) {
		for (uint32_t first = ends[depth - 1]; r == 0 && first < ends[depth];
		     first += BATCH_SIZE) {
			batch->n = MIN(ends[depth] - first, BATCH_SIZE);
			for (size_t i = 0; i < batch->n; i++) {
				batch->ids[i] = order[first + i];
				__builtin_prefetch(table_frame(source, batch->ids[i]));
				__builtin_prefetch(&batch->sums[batch->ids[i]]);
			}
			for (size_t i = 0; i < batch->n; i++)
				batch->keys[i].frame = frame_key(batch->import, batch->ids[i]);
			r = finish_batch(batch, PART_STACKS);
		}
	}
	return r;
}

ALWAYS_INLINE int add_in_order(struct batch *batch, enum part part, uint32_t n)
{
	int r = 0;

	for (uint32_t id = 1; r == 0 && id < n; id++) {
		if (batch->sums[id].count > 0) {
			if (part == PART_EDGES)
				batch->keys[batch->n].edge = edge_key(batch->import, id);
			batch->ids[batch->n++] = id;
		}
		if (batch->n == BATCH_SIZE || id == n - 1)
			r = finish_batch(batch, part);
	}
	return r;
}

int bulk_add(struct import *import, enum part part, const struct sum *sums, struct rows *rows)
{
	struct batch batch = { import, sums, rows };

	if (part == PART_EDGES)
		return add_in_order(&batch, PART_EDGES, import->source->edges.n);

	/* The first table has nothing to look up, and its own order compresses best. */
	if (import->target->frames.n <= 1)
		return add_in_order(&batch, PART_STACKS, import->source->frames.n);
	return add_by_depth(&batch);
}

int bulk_import_edges(struct import *import)
{
	uint32_t n = import->source->edges.n, numbers[BATCH_SIZE];
	struct set *edges = &import->target->edges;
	struct batch batch = { import };

	if (set_reserve(edges, EDGE_SHAPE, n - MIN(n, edges->n)) < 0)
		return -ENOMEM;
	for (uint32_t first = 1; first < n; first += BATCH_SIZE) {
		batch.n = MIN(n - first, BATCH_SIZE);
		for (size_t i = 0; i < batch.n; i++)
			batch.keys[i].edge = edge_key(import, first + i);
		find_keys(&batch, edges, EDGE_SHAPE, numbers);
		for (size_t i = 0; i < batch.n; i++)
			import->edges[first + i] = numbers[i] ?: import_edge(import, first + i);
	}
	return 0;
}
