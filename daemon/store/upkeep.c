#include "store/upkeep.h"

#include "base/log.h"
#include "profile/names.h"

#define RETRY_MS (10 * MS_PER_S)
/* The rest of the disk's cap is for SQLite's own pages and log, and for blocks being replaced. */
#define DISK_SHARE 0.8
/* Should merging fall this far behind the cap on memory, blocks are deleted instead. */
#define URGENT_FACTOR 2

static bool is_short_run(int64_t run_ms, int64_t end_ms)
{
	return end_ms && end_ms - run_ms < SHORT_RUN_MS;
}

static bool fold_short_runs(struct series *series, const struct table *source, void *context)
{
	if (is_short_run(series->run_ms, series->end_ms)) {
		series->pid = PID_FOLDED;
		series->start_ms = series->run_ms = series->end_ms = 0;
		*(bool *)context = true;
	}
	return true;
}

/* Whether @next fits into the merge. About half of its dictionary is usually there already. */
static bool has_room(const struct upkeep *upkeep, const struct table *table,
		     const struct block_facts *next)
{
	return table_dictionary_bytes(table) + next->dictionary_bytes / 2 <= upkeep->merge_bytes &&
	       table->n_epoch_bytes + next->size / 2 <= upkeep->merge_bytes;
}

static int merge_inputs(struct upkeep *upkeep)
{
	const struct plan *plan = &upkeep->plan;
	unsigned int reductions = plan->reductions;
	CLEANUP(merge_deinit) struct merge merge = {};
	bool has_folded = false;
	int r = merge_init(&merge, (struct merge_rules){
					   .step_ms = plan->step_ms,
					   .parts = WITH_STACKS |
						    (reductions & REDUCED_EDGES ? 0 : WITH_EDGES),
					   .widens = true,
					   .takes_all = true,
					   .import.drops_contexts = reductions & REDUCED_CONTEXTS,
					   .project = plan->folds ? fold_short_runs : NULL,
					   .context = &has_folded,
					   .cancelled = &upkeep->work.cancelled,
				   });

	for (upkeep->n_merged = 0; r == 0 && upkeep->n_merged < plan->n_inputs;
	     upkeep->n_merged++) {
		if (upkeep->n_merged > 0 &&
		    !has_room(upkeep, merge.table, &upkeep->inputs.items[upkeep->n_merged].facts))
			break;
		r = snapshot_merge_one(&upkeep->inputs, upkeep->n_merged, &merge);
	}
	r = r ?: merge_finish(&merge);
	if (r == 0 && plan->stage != STAGE_FRESH && !(reductions & REDUCED_COARSE))
		r = table_add_sums(merge.table, reductions & REDUCED_THIN);
	if (r == 0 && reductions & REDUCED_EDGES)
		r = table_prune_functions(merge.table);
	if (r < 0)
		return r;

	merge.table->flags |= (has_folded ? TABLE_FOLDED : 0) |
			      (reductions & REDUCED_EDGES ? TABLE_NO_EDGES : 0) |
			      (reductions & REDUCED_CONTEXTS ? TABLE_NO_CONTEXTS : 0);
	upkeep->dictionary_bytes = table_dictionary_bytes(merge.table);
	return block_write(merge.table, &upkeep->output);
}

static void run_merge(struct work *work)
{
	struct upkeep *upkeep = (struct upkeep *)work;

	upkeep->result = merge_inputs(upkeep);
}

/* Unlists the short runs that a merge has folded: a query by their pids would find nothing. */
static void unlist_folded(struct ledger *ledger, const struct block_facts *facts)
{
	for (size_t i = ledger->n_runs; i-- > 0;) {
		struct run *run = ledger->runs[i];

		if (run->uid == facts->uid && is_short_run(run->run_ms, run->end_ms) &&
		    run->run_ms < facts->end_ms && run->end_ms >= facts->start_ms &&
		    !run->has_regions)
			ledger_unlist(ledger, run);
	}
}

static struct block_facts merged_facts(const struct upkeep *upkeep)
{
	const struct plan *plan = &upkeep->plan;
	struct block_facts facts = {
		.uid = plan->inputs[0]->facts.uid,
		.start_ms = plan->inputs[0]->facts.start_ms,
		.stage = plan->stage,
		.reductions = ~REDUCED_THIN,
		.size = upkeep->output.size,
		.dictionary_bytes = upkeep->dictionary_bytes,
	};

	for (size_t i = 0; i < upkeep->n_merged; i++) {
		facts.end_ms = MAX(facts.end_ms, plan->inputs[i]->facts.end_ms);
		facts.n_samples += plan->inputs[i]->facts.n_samples;
		facts.reductions &= plan->inputs[i]->facts.reductions;
	}
	facts.reductions |=
		plan->reductions | (upkeep->n_merged < plan->n_inputs ? REDUCED_FULL : 0);
	return facts;
}

static int take_output(struct upkeep *upkeep)
{
	const struct plan *plan = &upkeep->plan;
	CLEANUP(block_unrefp)
	struct block *block = block_new(upkeep->catalog, merged_facts(upkeep));

	if (!block)
		return -ENOMEM;
	block->bytes = buffer_take(&upkeep->output);
	block->is_current = plan->inputs[0]->is_current;
	block->stepped_ms = plan->inputs[upkeep->n_merged - 1]->stepped_ms;
	if (catalog_replace(upkeep->catalog, plan->inputs, upkeep->n_merged, block) < 0)
		return -ENOMEM;
	if (plan->folds && upkeep->ledger)
		unlist_folded(upkeep->ledger, &block->facts);
	return 0;
}

static void release_inputs(struct upkeep *upkeep)
{
	for (size_t i = 0; i < upkeep->inputs.n_items; i++)
		upkeep->inputs.items[i].block->is_busy = false;
	snapshot_deinit(&upkeep->inputs);
}

static void end_merge(struct work *work)
{
	struct upkeep *upkeep = (struct upkeep *)work;
	int r = upkeep->result ?: take_output(upkeep);

	if (r < 0 && r != -ECANCELED) {
		log_debug("cannot merge history: %s", strerror(-r));
		upkeep->retry_ms = upkeep->catalog->now_ms + RETRY_MS;
	}
	buffer_deinit(&upkeep->output);
	release_inputs(upkeep);
	upkeep->is_busy = false;
	upkeep_run(upkeep);
}

static void start_merge(struct upkeep *upkeep, const struct plan *plan)
{
	upkeep->plan = *plan;
	upkeep->inputs.disk = upkeep->disk;
	for (size_t i = 0; i < plan->n_inputs; i++) {
		if (snapshot_add(&upkeep->inputs, plan->inputs[i]) < 0) {
			release_inputs(upkeep);
			return;
		}
		plan->inputs[i]->is_busy = true;
	}
	upkeep->work = (struct work){ run_merge, end_merge };
	upkeep->is_busy = true;
	workers_submit(upkeep->workers, LANE_UPKEEP, &upkeep->work);
}

static bool can_change_stored(const struct upkeep *upkeep)
{
	return upkeep->disk && disk_is_writable(upkeep->disk);
}

static void expire(struct upkeep *upkeep)
{
	struct catalog *catalog = upkeep->catalog;

	for (size_t i = catalog->blocks.n; i-- > 0;) {
		struct block *block = catalog->blocks.items[i];

		if (block_age_ms(block) > upkeep->keep_ms && !block->is_busy)
			catalog_delete(catalog, block);
	}
	catalog_trim(catalog, catalog->now_ms - MAX(catalog->stepped_ms, 0) - upkeep->keep_ms);
}

/* Returns the plan for whichever cap is exceeded, and counts that. */
static struct plan plan_for_caps(struct upkeep *upkeep, bool can_merge)
{
	struct cap *memory = upkeep->memory_cap, *disk = upkeep->disk_cap;
	struct plan plan = {};

	memory->used = policy_bytes(upkeep->catalog, false);
	if (upkeep->disk)
		disk->used = policy_bytes(upkeep->catalog, true) - memory->used;

	if (memory->used > memory->limit * (can_merge ? 1 : URGENT_FACTOR)) {
		plan = policy_for_pressure(upkeep->catalog, (struct pressure){ false, !can_merge });
		memory->reached += plan.n_inputs > 0;
	} else if (can_merge && can_change_stored(upkeep) &&
		   (double)(disk->used + memory->used) > DISK_SHARE * (double)disk->limit) {
		plan = policy_for_pressure(upkeep->catalog, (struct pressure){ true });
		disk->reached += plan.n_inputs > 0;
	}
	return plan;
}

static int delete_for_cap(struct catalog *catalog, struct block *block)
{
	if (block->facts.n_samples > 0)
		catalog_add_loss(catalog, block->facts.uid, block->facts.end_ms,
				 block->is_current ? block->facts.n_samples : 0);
	return catalog_delete(catalog, block);
}

/* STAGE_MINUTES and STAGE_HOUR have one step, so a lone or full block moves on without a merge. */
static bool relabel(const struct plan *plan)
{
	struct block_facts *facts = &plan->inputs[0]->facts;

	if (plan->stage != STAGE_HOUR || facts->stage != STAGE_MINUTES ||
	    (plan->n_inputs > 1 && !(facts->reductions & REDUCED_FULL)))
		return false;
	facts->stage = STAGE_HOUR;
	return true;
}

void upkeep_run(struct upkeep *upkeep)
{
	struct catalog *catalog = upkeep->catalog;
	bool can_merge = !upkeep->is_busy && !upkeep->is_stopped &&
			 (uint64_t)(upkeep->retry_ms - catalog->now_ms) > RETRY_MS;
	struct plan plan;

	if (upkeep->keep_ms)
		expire(upkeep);
	do
		plan = plan_for_caps(upkeep, can_merge);
	while (plan.n_inputs > 0 && plan.deletes && delete_for_cap(catalog, plan.inputs[0]) == 0);

	if (can_merge && plan.n_inputs == 0 && upkeep->keep_ms)
		do
			plan = policy_for_age(catalog, can_change_stored(upkeep));
		while (plan.n_inputs > 0 && relabel(&plan));
	if (plan.n_inputs > 0 && !plan.deletes)
		start_merge(upkeep, &plan);
	if (upkeep->disk)
		disk_sync(upkeep->disk, false);
}
