#include "source/digest.h"

#include "base/hash.h"

#define HINT_BITS 17
#define STRIDE 32

/* 16 MiB at most. */
#define ROWS_MAX (1 << 18)

#define CYCLES_BITS (UINT64_C(0xffff) << 4)
#define TYPE_BITS (UINT64_C(0xf) << BRANCH_TYPE_SHIFT)

struct counted_sample {
	uint64_t ip;
	uint64_t cpu_ns;
	uint32_t count;
	bool kernel;
};

struct sums {
	pid_t pid;
	struct counted_sample *samples;
	size_t n_samples;
	size_t samples_capacity;
	struct counted_branch *branches;
	size_t n_branches;
	size_t branches_capacity;
	UT_hash_handle hh;
};

struct digest {
	struct sink target;
	struct sums *processes;
	struct sums *recent;
	size_t n_rows;
	uint64_t time_ns;
	bool started;

	/*
	 * Where a row with that hash was last put. A hint that has been overwritten or is stale
	 * only makes a second row with the same key, so there is no probing and no deleting.
	 */
	uint32_t hints[1 << HINT_BITS];
};

int digest_new(const struct sink *target, struct digest **ret)
{
	struct digest *digest = calloc(1, sizeof(*digest));

	if (!digest)
		return -ENOMEM;
	digest->target = *target;
	*ret = digest;
	return 0;
}

static void sums_free(struct sums *sums)
{
	free(sums->samples);
	free(sums->branches);
	free(sums);
}

void digest_free(struct digest *digest)
{
	if (!digest)
		return;
	HASH_DESTROY(digest->processes, sums_free);
	free(digest);
}

/* The branches all go with the last sample. */
static void pass_on(struct digest *digest, struct sums *sums)
{
	for (size_t i = 0; i < sums->n_samples; i++) {
		const struct counted_sample *counted = &sums->samples[i];
		const struct sample sample = {
			.time_ns = digest->time_ns,
			.ip = counted->ip,
			.cpu_ns = counted->cpu_ns,
			.pid = sums->pid,
			.tid = sums->pid,
			.kernel = counted->kernel,
			.n_repeats = counted->count - 1,
			.counted = sums->branches,
			.n_counted = i == sums->n_samples - 1 ? sums->n_branches : 0,
		};

		digest->target.sample(digest->target.context, &sample);
	}
	digest->n_rows -= EXCHANGE(sums->n_samples, 0) + EXCHANGE(sums->n_branches, 0);
}

static void retire(struct digest *digest, struct sums *sums)
{
	pass_on(digest, sums);
	HASH_DEL(digest->processes, sums);
	sums_free(sums);
	digest->recent = NULL;
}

void digest_flush(struct digest *digest)
{
	struct sums *sums, *next;

	/* A busy process keeps its memory, which would be slow to get afresh each second. */
	HASH_ITER (hh, digest->processes, sums, next) {
		if (sums->n_branches > sums->branches_capacity / 4)
			pass_on(digest, sums);
		else
			retire(digest, sums);
	}
	digest->target.batch_end(digest->target.context, digest->time_ns);
}

static void advance(struct digest *digest, uint64_t time_ns)
{
	if (digest->n_rows > 0 &&
	    (time_ns / NS_PER_S != digest->time_ns / NS_PER_S || digest->n_rows >= ROWS_MAX))
		digest_flush(digest);
	digest->time_ns = time_ns;
}

static struct sums *find_sums(struct digest *digest, pid_t pid)
{
	if (!digest->recent || digest->recent->pid != pid)
		HASH_FIND_INT(digest->processes, &pid, digest->recent);
	return digest->recent;
}

/* Returns the process's sums, with room for @sample, or NULL without memory. */
static struct sums *prepare_sums(struct digest *digest, const struct sample *sample)
{
	struct sums *sums = find_sums(digest, sample->pid);

	if (!sums) {
		sums = calloc(1, sizeof(*sums));
		if (!sums)
			return NULL;
		sums->pid = sample->pid;
		HASH_ADD_INT(digest->processes, pid, sums);
		if (!HASH_ADDED(sums)) {
			free(sums);
			return NULL;
		}
	}
	if (RESERVE(sums->samples, sums->samples_capacity, sums->n_samples + 1) < 0 ||
	    RESERVE(sums->branches, sums->branches_capacity,
		    sums->n_branches + sample->n_branches + 1) < 0)
		return NULL;
	return sums;
}

static inline uint32_t *hint_for(struct digest *digest, uint64_t key)
{
	return &digest->hints[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HINT_BITS)];
}

static void count_sample(struct digest *digest, struct sums *sums, const struct sample *sample)
{
	uint32_t *hint = hint_for(digest, sample->ip ^ (uint64_t)sums->pid << 40);
	struct counted_sample *row = *hint < sums->n_samples ? &sums->samples[*hint] : NULL;

	if (!row || row->ip != sample->ip || row->kernel != sample->kernel ||
	    row->count == UINT32_MAX) {
		*hint = sums->n_samples++;
		row = &sums->samples[*hint];
		*row = (struct counted_sample){ .ip = sample->ip, .kernel = sample->kernel };
		digest->n_rows++;
	}
	row->count++;
	row->cpu_ns += sample->cpu_ns;
}

static inline bool same_branch(const struct branch *a, const struct branch *b)
{
	return !((a->from ^ b->from) | (a->to ^ b->to) | (a->flags ^ b->flags));
}

static void count_stride(struct sums *sums, const struct counted_branch *keys,
			 uint32_t *const *hints, size_t n)
{
	struct counted_branch *rows = sums->branches;
	size_t n_rows = sums->n_branches;

	for (size_t i = 0; i < n; i++) {
		const struct counted_branch *row = &rows[MIN(*hints[i], n_rows)];

		__builtin_prefetch(row);
		__builtin_prefetch(&row->cycles);
	}
	for (size_t i = 0; i < n; i++) {
		struct counted_branch *row = &rows[MIN(*hints[i], n_rows)];

		if (*hints[i] < n_rows && same_branch(&row->branch, &keys[i].branch) &&
		    same_branch(&row->next, &keys[i].next)) {
			row->count++;
			row->cycles += keys[i].cycles;
		} else {
			*hints[i] = n_rows;
			rows[n_rows++] = keys[i];
		}
	}
	sums->n_branches = n_rows;
}

/* In strides, so that the cache misses of many branches overlap. */
static void count_branches(struct digest *digest, struct sums *sums, const struct sample *sample)
{
	struct counted_branch keys[STRIDE];
	uint32_t *hints[STRIDE];
	uint64_t salt = (uint64_t)sums->pid << 40;
	size_t n_before = sums->n_branches, n = 0;
	struct branch next = {};

	for (size_t i = sample->n_branches; i-- > 0;) {
		struct branch branch = sample->branches[i];

		keys[n].cycles = BRANCH_CYCLES(branch.flags);
		branch.flags &= ~CYCLES_BITS;
		keys[n].branch = branch;
		keys[n].next = next;
		keys[n].count = 1;
		hints[n] = hint_for(digest, (branch.from ^ salt) + (branch.to << 13) +
						    (next.from << 26) + (next.to << 7) +
						    (branch.flags << 38));
		__builtin_prefetch(hints[n]);
		if (BRANCH_SPECULATION(branch.flags) != SPECULATION_WRONG_PATH)
			next = (struct branch){ branch.from, branch.to, branch.flags & TYPE_BITS };
		if (++n == STRIDE || i == 0)
			count_stride(sums, keys, hints, EXCHANGE(n, 0));
	}
	digest->n_rows += sums->n_branches - n_before;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct digest *digest = context;
	struct sums *sums;

	advance(digest, sample->time_ns);

	/* The very first goes straight through, since its time is the recording's start. */
	sums = EXCHANGE(digest->started, true) ? prepare_sums(digest, sample) : NULL;
	if (!sums) {
		digest->target.sample(digest->target.context, sample);
		return;
	}
	count_sample(digest, sums, sample);
	count_branches(digest, sums, sample);
}

static void before_change(struct digest *digest, pid_t pid, uint64_t time_ns)
{
	struct sums *sums;

	advance(digest, time_ns);
	sums = find_sums(digest, pid);
	if (sums)
		retire(digest, sums);
}

static void on_mapping(void *context, const struct mapping_event *event)
{
	struct digest *digest = context;

	before_change(digest, event->pid, event->time_ns);
	digest->target.mapping(digest->target.context, event);
}

static void on_task(void *context, const struct task_event *event)
{
	struct digest *digest = context;

	before_change(digest, event->pid, event->time_ns);
	digest->target.task(digest->target.context, event);
}

static void on_lost(void *context)
{
	struct digest *digest = context;

	digest->target.lost(digest->target.context);
}

/* With sums waiting, not everything up to that time has been delivered. */
static void on_batch_end(void *context, uint64_t time_ns)
{
	struct digest *digest = context;

	advance(digest, time_ns);
	if (digest->n_rows == 0)
		digest_flush(digest);
}

static ssize_t on_read_code(void *context, pid_t pid, uint64_t address, void *buffer, size_t size)
{
	struct digest *digest = context;

	return digest->target.read_code(digest->target.context, pid, address, buffer, size);
}

struct sink digest_sink(struct digest *digest)
{
	return (struct sink){ .context = digest,
			      .sample = on_sample,
			      .mapping = on_mapping,
			      .task = on_task,
			      .lost = on_lost,
			      .batch_end = on_batch_end,
			      .read_code = on_read_code };
}
