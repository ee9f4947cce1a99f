#include "query/shards.h"

#include <pthread.h>
#include <sched.h>

#define SHARDS_MAX 4

/* A shard's result has to be merged again, which pays only if it has read this much. */
#define SHARD_BYTES_MIN (4 << 20)

struct shard {
	struct snapshot snapshot; /* Its items are borrowed. */
	struct merge merge;
	unsigned int gaps;
	int result;
	pthread_t thread;
	bool has_thread;
};

static bool has_only_names(const struct snapshot_item *item)
{
	return item->facts.stage == STAGE_NAMES;
}

/* One user's blocks have much the same code, so taking them in a row keeps that in the cache. */
static int compare_items(const void *left, const void *right)
{
	const struct snapshot_item *a = left, *b = right;

	return COMPARE(has_only_names(a), has_only_names(b))
		       ?: COMPARE(a->facts.uid, b->facts.uid)
		       ?: COMPARE(a->facts.start_ms, b->facts.start_ms);
}

static size_t count_shards(uint64_t n_bytes)
{
	cpu_set_t cpus;
	size_t n = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : SHARDS_MAX;

	return MIN(MIN(n, SHARDS_MAX), n_bytes / SHARD_BYTES_MIN);
}

/* Gives the shards equal shares of the blocks' @n_bytes. Returns how many blocks that took. */
static size_t deal(const struct snapshot *snapshot, uint64_t n_bytes, struct shard *shards,
		   size_t n_shards)
{
	uint64_t n_dealt = 0;
	size_t n = 0;

	for (; n < snapshot->n_items && !has_only_names(&snapshot->items[n]); n++) {
		uint64_t size = snapshot->items[n].facts.dictionary_bytes;
		struct snapshot *share =
			&shards[MIN((n_dealt + size / 2) * n_shards / n_bytes, n_shards - 1)]
				 .snapshot;

		share->items = share->items ?: &snapshot->items[n];
		share->n_items++;
		share->disk = snapshot->disk;
		n_dealt += size;
	}
	return n;
}

static void *run_shard(void *context)
{
	struct shard *shard = context;

	shard->result =
		shard->result ?: snapshot_merge(&shard->snapshot, &shard->merge, &shard->gaps);
	return NULL;
}

static void run_shards(struct shard *shards, size_t n_shards, struct merge_rules rules)
{
	rules.max_bytes /= n_shards;
	for (size_t i = 0; i < n_shards; i++) {
		shards[i].result = merge_init(&shards[i].merge, rules);
		shards[i].has_thread = i > 0 && pthread_create(&shards[i].thread, NULL, run_shard,
							       &shards[i]) == 0;
	}
	for (struct shard *shard = shards; shard < shards + n_shards; shard++)
		if (shard->has_thread)
			pthread_join(shard->thread, NULL);
		else
			run_shard(shard);
}

/* Adds @other to @merge. Its series have been selected and projected already. */
static int absorb(struct merge *merge, struct merge *other)
{
	struct merge_rules rules = merge->rules;
	bool is_alike = !merge->has_counts || merge->only_scope == other->only_scope;
	uint64_t scope = other->has_counts ? is_alike * other->only_scope : merge->only_scope;
	int r;

	merge->rules.project = NULL;
	r = merge_finish(other) ?: merge_add_table(merge, other->table);
	merge->rules = rules;
	merge->only_scope = scope;
	return r;
}

/* Returns 0 with the sum in the first shard's merge. */
static int add_up_shards(struct shard *shards, size_t n_shards, size_t max_bytes)
{
	int r = 0;

	shards[0].merge.rules.max_bytes = max_bytes;
	for (size_t i = 0; i < n_shards; i++) {
		r = r ?: shards[i].result;
		if (i > 0) {
			r = r ?: absorb(&shards[0].merge, &shards[i].merge);
			merge_deinit(&shards[i].merge);
			shards[0].gaps |= shards[i].gaps;
			shards[0].snapshot.damage =
				shards[0].snapshot.damage ?: shards[i].snapshot.damage;
		}
	}
	return r;
}

int shards_merge(struct snapshot *snapshot, struct merge *merge, unsigned int *gaps)
{
	struct shard shards[SHARDS_MAX] = {};
	struct snapshot names = { .disk = snapshot->disk };
	uint64_t n_bytes = snapshot_dictionary_bytes(snapshot);
	size_t n_shards, n_dealt;
	int r;

	n_shards = count_shards(n_bytes);
	if (n_shards > 0)
		qsort(snapshot->items, snapshot->n_items, sizeof(*snapshot->items), compare_items);
	if (n_shards < 2)
		return snapshot_merge(snapshot, merge, gaps);

	n_dealt = deal(snapshot, n_bytes, shards, n_shards);
	run_shards(shards, n_shards, merge->rules);
	r = add_up_shards(shards, n_shards, merge->rules.max_bytes);

	names.items = snapshot->items + n_dealt;
	names.n_items = snapshot->n_items - n_dealt;
	r = r ?: snapshot_merge(&names, &shards[0].merge, &shards[0].gaps);
	snapshot->damage = snapshot->damage ?: shards[0].snapshot.damage ?: names.damage;
	if (r == 0) {
		*merge = EXCHANGE(shards[0].merge, *merge);
		*gaps |= shards[0].gaps;
	}
	merge_deinit(&shards[0].merge);

	/* Shards that have the same code each hold a copy of it, so one merge may yet fit. */
	return r == -E2BIG ? snapshot_merge(snapshot, merge, gaps) : r;
}
