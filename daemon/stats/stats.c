#include "stats/stats.h"

/* Straight-line code longer than this is more likely a gap in the hardware's record. */
#define RUN_MAX_BYTES (1 << 20)

/* Finds the code at one address after another, most often in the same mapping as the last. */
struct cursor {
	struct stats *stats;
	struct process *process;
	uint64_t time_ns;
	uint64_t start;
	uint64_t size;
	struct code *code;
};

/* Edges on their way into a table. */
struct batch {
	struct cursor cursor;
	struct edge_table *table; /* NULL if the sample has no process. */
	struct edge *edges;
	size_t n_edges;
	uint64_t flags; /* Of all its branches together. */
};

static struct cap *edge_cap(const struct stats *stats)
{
	return &stats->processes->caps[CAP_EDGES];
}

static struct cap *bucket_cap(const struct stats *stats)
{
	return &stats->processes->caps[CAP_HISTORY_BUCKETS];
}

static void note_result(const struct stats *stats, int result)
{
	stats->processes->n_failed_allocations += result < 0;
}

void stats_deinit(struct stats *stats)
{
	history_deinit(&stats->tally.history, bucket_cap(stats));
	HASH_DESTROY(stats->comms, free);
}

static struct code *cursor_move(struct cursor *cursor, uint64_t address)
{
	struct process *process = cursor->process;
	struct mapping kernel = { UINT64_C(1) << 63, UINT64_MAX, process->table->kernel_code };
	const struct mapping *mapping =
		address_is_kernel(address) ? &kernel : address_space_find(process->space, address);

	if (!mapping) {
		process->stats->ran_unmapped_code |= address != 0;
		return NULL;
	}

	cursor->start = mapping->start;
	cursor->size = mapping->end - mapping->start;
	cursor->code = mapping->code;
	process->stats->ran_jit_code |=
		cursor->code->kind == CODE_ANONYMOUS || cursor->code->kind == CODE_MEMFD;
	modules_need(cursor->stats->modules, process, cursor->code, cursor->time_ns);
	return cursor->code;
}

static struct code *cursor_find(struct cursor *cursor, uint64_t address)
{
	return address - cursor->start < cursor->size ? cursor->code : cursor_move(cursor, address);
}

/* The `run` of @branch, which the entries up to @end follow. */
static uint32_t measure_run(const struct branch *branch, const struct branch *end)
{
	const struct branch *next = branch + 1;

	while (next < end && BRANCH_SPECULATION(next->flags) == SPECULATION_WRONG_PATH)
		next++;
	if (next == end || next->from == 0 || next->from - branch->to >= RUN_MAX_BYTES)
		return 0;
	return next->from - branch->to + 1;
}

static void batch_flush(struct batch *batch)
{
	const struct stats *stats = batch->cursor.stats;

	if (batch->n_edges > 0)
		note_result(stats, edge_table_add(batch->table, edge_cap(stats), batch->edges,
						  EXCHANGE(batch->n_edges, 0)));
}

static struct edge *batch_next(struct batch *batch)
{
	if (batch->n_edges == EDGE_BATCH)
		batch_flush(batch);
	return &batch->edges[batch->n_edges++];
}

/* Takes @count of @branch, which the entries up to @end follow, and which took @cycles together. */
static inline void take_branch(struct batch *batch, const struct branch *branch,
			       const struct branch *end, uint64_t count, uint64_t cycles,
			       struct counts *counts)
{
	unsigned int kind = branch_kind(branch);

	if (branch->from == 0)
		return;
	batch->flags |= branch->flags;
	counts_note(counts, kind, count, cycles);
	if (batch->table)
		*batch_next(batch) = (struct edge){
			.from = branch->from,
			.to = branch->to,
			.from_code = cursor_find(&batch->cursor, branch->from),
			.to_code = cursor_find(&batch->cursor, branch->to),
			.run = kind & KIND_WRONG_PATH ? 0 : measure_run(branch, end),
			.kind = kind,
			.count = count,
			.cycles = cycles,
		};
}

static void take_branches(struct batch *batch, const struct sample *sample, struct counts *counts)
{
	struct measured *measured = &batch->cursor.stats->measured;

	for (size_t i = 0; i < sample->n_branches; i++)
		take_branch(batch, &sample->branches[i], sample->branches + sample->n_branches, 1,
			    BRANCH_CYCLES(sample->branches[i].flags), counts);

	for (size_t i = 0; i < sample->n_counted; i++) {
		const struct counted_branch *counted = &sample->counted[i];
		const struct branch pair[] = { counted->branch, counted->next };

		take_branch(batch, pair, pair + 2, counted->count, counted->cycles, counts);
	}

	measured->mispredictions |= batch->flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED);
	measured->cycles |= counts->of[COUNT_CYCLES] != 0;
	measured->speculation |= BRANCH_SPECULATION(batch->flags) != 0;
}

static void take_address(struct batch *batch, const struct sample *sample, unsigned int kind)
{
	/* The kernel's symbols are large, and worth loading only where its branches are seen. */
	bool unnamed = sample->kernel && sample->n_branches == 0 && !sample->counted;

	*batch_next(batch) = (struct edge){
		.from = unnamed ? 0 : sample->ip,
		.from_code = unnamed ? batch->cursor.stats->processes->kernel_code
				     : cursor_find(&batch->cursor, sample->ip),
		.kind = kind,
		.folded = unnamed,
		.count = 1 + sample->n_repeats,
	};
}

/* Returns the table that the process's new edges go to, or NULL without memory. */
static struct edge_table *begin_sample(struct stats *stats, struct process *process,
				       uint64_t time_ns)
{
	struct process_stats *own = process->stats;

	if (!own) {
		own = process->stats = calloc(1, sizeof(*own));
		note_result(stats, own ? 0 : -ENOMEM);
		if (!own)
			return NULL;
		own->process = process;
	}
	if (!own->prev)
		DL_APPEND(stats->detailed, own);
	if (!EXCHANGE(own->sampled, true)) {
		process_ref(process);
		LL_PREPEND2(stats->sampled, own, next_sampled);
	}

	if (!process->stale && !process_maps_in_use(process->maps))
		return &own->edges;
	if (own->n_waiting_samples++ == 0)
		own->waiting_since_ns = time_ns;
	return &own->waiting;
}

static void tally_add(struct stats *stats, struct tally *tally, const struct counts *counts,
		      uint64_t second)
{
	note_result(stats,
		    history_advance(&tally->history, bucket_cap(stats), &tally->total, second));
	counts_add(&tally->total, counts);
}

static struct counts *comm_counts(struct stats *stats, const char *comm, uint64_t second)
{
	struct cap *cap = &stats->processes->caps[CAP_METRIC_COMMS];
	struct comm_stats *entry;

	HASH_FIND_STR(stats->comms, comm, entry);
	if (!entry && comm[0] && cap_take(cap, 1)) {
		entry = calloc(1, sizeof(*entry));
		if (entry) {
			memcpy(entry->comm, comm, strnlen(comm, sizeof(entry->comm) - 1));
			HASH_ADD_STR(stats->comms, comm, entry);
		}
		if (!entry || !HASH_ADDED(entry)) {
			free(TAKE(entry));
			cap->used--;
		}
	}
	if (!entry)
		return &stats->other_comms;
	entry->last_second = second;
	return &entry->total;
}

void stats_take_sample(struct stats *stats, struct process *process, const struct sample *sample)
{
	struct edge edges[EDGE_BATCH];
	struct batch batch = {
		.cursor = { .stats = stats, .process = process, .time_ns = sample->time_ns },
		.table = process ? begin_sample(stats, process, sample->time_ns) : NULL,
		.edges = edges,
	};
	unsigned int kind = sample->kernel ? KIND_KERNEL_SAMPLE : KIND_SAMPLE;
	struct counts counts = { .of[COUNT_CPU_NS] = sample->cpu_ns };
	uint64_t second = sample->time_ns / NS_PER_S;

	stats->measured.cpu_ns |= sample->cpu_ns > 0;
	counts_note(&counts, kind, 1 + sample->n_repeats, 0);
	take_branches(&batch, sample, &counts);

	tally_add(stats, &stats->tally, &counts, second);
	counts_add(comm_counts(stats, process ? process->comm : "", second), &counts);
	if (batch.table) {
		take_address(&batch, sample, kind);
		batch_flush(&batch);
		tally_add(stats, &process->stats->tally, &counts, second);
	}
}

struct process *stats_next_sampled(struct stats *stats)
{
	struct process_stats *own = stats->sampled;

	if (!own)
		return NULL;
	stats->sampled = own->next_sampled;
	own->sampled = false;
	return own->process;
}

static bool name_by_maps(struct edge *edge, void *context)
{
	/* A folded row has lost its address, unless it lies at the start of a named function. */
	if (edge->from)
		edge_set_code(&edge->from_code,
			      process_maps_resolve(context, edge->from_code, edge->from));
	if (edge->to)
		edge_set_code(&edge->to_code,
			      process_maps_resolve(context, edge->to_code, edge->to));
	return true;
}

void stats_settle(struct stats *stats, struct process *process, bool late)
{
	struct cursor cursor = { .stats = stats, .process = process };
	struct process_stats *own = process->stats;

	if (!own || own->n_waiting_samples == 0)
		return;

	cursor.time_ns = own->waiting_since_ns;
	FOR_EACH_EDGE (&own->waiting, edge) {
		if (!edge->from_code)
			edge_set_code(&edge->from_code, cursor_find(&cursor, edge->from));
		if (!edge->to_code)
			edge_set_code(&edge->to_code, cursor_find(&cursor, edge->to));
		if (!late && process->maps)
			name_by_maps(edge, process->maps);
		note_result(stats, edge_table_add(&own->edges, edge_cap(stats), edge, 1));
	}
	stats->n_late_samples += late ? own->n_waiting_samples : 0;
	own->n_waiting_samples = 0;
	edge_table_deinit(&own->waiting, edge_cap(stats));
	process_maps_sweep(process->maps);
}

void stats_rename(struct stats *stats, struct process *process)
{
	if (process->stats && process->maps)
		edge_table_rewrite(&process->stats->edges, edge_cap(stats), name_by_maps,
				   process->maps);
}

void stats_drop_edges(struct stats *stats, struct process *process)
{
	struct process_stats *own = process->stats;

	if (!own || !own->prev)
		return;
	edge_table_deinit(&own->edges, edge_cap(stats));
	edge_table_deinit(&own->waiting, edge_cap(stats));
	own->n_waiting_samples = 0;
	DL_DELETE(stats->detailed, own);
	own->prev = NULL;
	process_maps_sweep(process->maps);
}

void stats_release(struct stats *stats, struct process *process)
{
	stats_drop_edges(stats, process);
	if (process->stats)
		history_deinit(&process->stats->tally.history, bucket_cap(stats));
	free(TAKE(process->stats));
}

struct counts tally_since(const struct tally *tally, uint64_t second)
{
	struct counts counts = tally->total;

	counts_subtract(&counts, history_before(&tally->history, &tally->total, second));
	return counts;
}
