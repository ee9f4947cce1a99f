#include "store/policy.h"

#include "base/set.h"

/* What the catalog and the database spend on a block, beyond its bytes. */
#define BLOCK_OVERHEAD 256
/* Coarsening leaves a block about this many steps. */
#define COARSE_STEPS 8

/* A user's blocks within one `span_ms` are merged once the end of that span is `age_ms` old. */
static const struct tier {
	enum stage stage;
	int64_t span_ms;
	int64_t age_ms;
	int64_t step_ms;
	bool folds;
} tiers[] = {
	{ STAGE_MINUTES, 5 * MS_PER_MINUTE, 70 * MS_PER_S, 10 * MS_PER_S },
	{ STAGE_HOUR, MS_PER_HOUR, 10 * MS_PER_MINUTE, 10 * MS_PER_S },
	{ STAGE_DAY, MS_PER_DAY, MS_PER_DAY, 10 * MS_PER_MINUTE, true },
};

#define DELETE 0

/* Under a cap: the first rung that applies to any of the user's blocks is applied to the oldest. */
static const struct rung {
	int64_t age_ms;
	unsigned int reduction;
} ladder[] = {
	{ INT64_MIN, REDUCED_CONTEXTS }, { MS_PER_DAY, REDUCED_COARSE },
	{ MS_PER_HOUR, REDUCED_THIN },	 { MS_PER_DAY, REDUCED_EDGES },
	{ MS_PER_DAY, DELETE },		 { INT64_MIN, REDUCED_COARSE },
	{ INT64_MIN, REDUCED_EDGES },	 { INT64_MIN, DELETE },
};

static uint64_t block_bytes(const struct block *block, bool counts_stored)
{
	if (block->facts.size == 0 || (block->facts.disk_id && !counts_stored))
		return 0;
	return block->facts.size + BLOCK_OVERHEAD;
}

uint64_t policy_bytes(const struct catalog *catalog, bool counts_stored)
{
	uint64_t n_bytes = 0;

	FOR_EACH_BLOCK (&catalog->blocks, block)
		n_bytes += block_bytes(block, counts_stored);
	return n_bytes;
}

static bool can_change(const struct block *block, bool with_stored)
{
	return !block->is_busy && block_bytes(block, with_stored) > 0;
}

/*
 * Blocks from before perfd started stay apart from later ones, which are a query's default range.
 */
static bool are_alike(const struct block *a, const struct block *b)
{
	return a->facts.uid == b->facts.uid && a->is_current == b->is_current;
}

static bool is_due(const struct block *block, const struct tier *tier)
{
	int64_t span_end_ms = (block->facts.start_ms / tier->span_ms + 1) * tier->span_ms;

	return block->facts.stage < tier->stage &&
	       block_age_ms(block) - MAX(span_end_ms - block->facts.end_ms, 0) >= tier->age_ms;
}

static void gather_span(struct plan *plan, const struct catalog *catalog, const struct tier *tier,
			bool with_stored)
{
	FOR_EACH_BLOCK (&catalog->blocks, block) {
		const struct block *first = plan->n_inputs ? plan->inputs[0] : block;

		if (plan->n_inputs < PLAN_INPUTS_MAX && can_change(block, with_stored) &&
		    is_due(block, tier) && are_alike(block, first) &&
		    block->facts.start_ms / tier->span_ms == first->facts.start_ms / tier->span_ms)
			plan->inputs[plan->n_inputs++] = block;
	}
}

struct plan policy_for_age(const struct catalog *catalog, bool with_stored)
{
	struct plan plan = {};

	/* After a long stop, blocks go straight to the last tier that is due. */
	for (size_t i = ARRAY_SIZE(tiers); i-- > 0 && plan.n_inputs == 0;) {
		plan = (struct plan){ .step_ms = tiers[i].step_ms,
				      .folds = tiers[i].folds,
				      .stage = tiers[i].stage };
		gather_span(&plan, catalog, &tiers[i], with_stored);
	}
	return plan;
}

struct holder {
	uint64_t uid;
	uint64_t n_bytes;
};

static struct holder largest_holder(const struct catalog *catalog, bool counts_stored)
{
	const struct set_shape shape = { sizeof(struct holder), sizeof(uint64_t) };
	CLEANUP(set_deinit) struct set holders = {};
	struct holder largest = {};

	FOR_EACH_BLOCK (&catalog->blocks, block) {
		uint32_t number = set_add(&holders, shape, &(struct holder){ block->facts.uid });
		struct holder *holder;

		if (number == 0)
			return (struct holder){};
		holder = (struct holder *)holders.items + number;
		holder->n_bytes += block_bytes(block, counts_stored);
		if (holder->n_bytes > largest.n_bytes)
			largest = *holder;
	}
	return largest;
}

/* The blocks that a rung may be applied to. */
struct candidates {
	const struct catalog *catalog;
	struct holder holder;
	bool with_stored;
	int64_t age_ms;
};

static bool is_candidate(const struct candidates *candidates, const struct block *block)
{
	return block->facts.uid == candidates->holder.uid &&
	       can_change(block, candidates->with_stored) &&
	       block_age_ms(block) >= candidates->age_ms;
}

static int64_t coarse_step(int64_t length_ms)
{
	static const int64_t steps_ms[] = { 10 * MS_PER_S, MS_PER_MINUTE, 5 * MS_PER_MINUTE,
					    MS_PER_HOUR, MS_PER_DAY };
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(steps_ms) && steps_ms[i] * COARSE_STEPS < length_ms)
		i++;
	return steps_ms[i];
}

static bool makes_progress(const struct plan *plan)
{
	return plan->n_inputs > 1 ||
	       (plan->n_inputs == 1 && !(plan->inputs[0]->facts.reductions & REDUCED_COARSE));
}

/* Plans to merge the oldest neighbouring blocks, up to about half of the user's bytes. */
static void plan_coarsening(struct plan *plan, const struct candidates *candidates)
{
	uint64_t n_bytes = 0;

	FOR_EACH_BLOCK (&candidates->catalog->blocks, block) {
		bool is_full = block->facts.reductions & REDUCED_FULL;

		if (!is_candidate(candidates, block) || block->facts.stage == STAGE_NAMES)
			continue;
		if (plan->n_inputs > 0 &&
		    (is_full || !are_alike(block, plan->inputs[0]) ||
		     plan->inputs[0]->facts.reductions & REDUCED_FULL ||
		     (block->facts.reductions ^ plan->inputs[0]->facts.reductions) &
			     REDUCED_EDGES ||
		     (plan->n_inputs > 1 && n_bytes > candidates->holder.n_bytes / 2) ||
		     plan->n_inputs == PLAN_INPUTS_MAX)) {
			if (makes_progress(plan))
				break;
			plan->n_inputs = n_bytes = 0;
		}
		plan->inputs[plan->n_inputs++] = block;
		n_bytes += block->facts.size;
	}

	if (!makes_progress(plan)) {
		plan->n_inputs = 0;
		return;
	}
	plan->folds = true;
	plan->stage = MAX(plan->inputs[0]->facts.stage, STAGE_HOUR);
	plan->step_ms = coarse_step(plan->inputs[plan->n_inputs - 1]->facts.end_ms -
				    plan->inputs[0]->facts.start_ms);
}

static bool gains_from(const struct block *block, unsigned int reduction)
{
	if (block->facts.stage == STAGE_NAMES || block->facts.reductions & reduction)
		return false;
	return reduction != REDUCED_THIN ||
	       (block->facts.stage == STAGE_HOUR && !(block->facts.reductions & REDUCED_COARSE));
}

/* When the earliest of the user's counts that could be deleted begin. */
static int64_t find_first_counts(const struct candidates *candidates)
{
	FOR_EACH_BLOCK (&candidates->catalog->blocks, block)
		if (block->facts.uid == candidates->holder.uid &&
		    block->facts.stage != STAGE_NAMES && can_change(block, candidates->with_stored))
			return block->facts.start_ms;
	return INT64_MAX;
}

static struct plan plan_rung(const struct candidates *candidates, unsigned int reduction)
{
	struct plan plan = { .deletes = reduction == DELETE,
			     .step_ms = MS_PER_S,
			     .reductions = reduction };
	int64_t counted_since_ms = find_first_counts(candidates);

	if (reduction == REDUCED_COARSE) {
		plan_coarsening(&plan, candidates);
		return plan;
	}
	FOR_EACH_BLOCK (&candidates->catalog->blocks, block) {
		if (!is_candidate(candidates, block) ||
		    !(plan.deletes || gains_from(block, reduction)))
			continue;
		/* A block of names must outlive the counts that it names. */
		if (block->facts.stage == STAGE_NAMES && block->facts.end_ms > counted_since_ms)
			continue;
		if (plan.n_inputs == 0 || block->facts.end_ms < plan.inputs[0]->facts.end_ms) {
			plan.inputs[0] = block;
			plan.n_inputs = 1;
			plan.stage = block->facts.stage;
		}
	}
	return plan;
}

struct plan policy_for_pressure(const struct catalog *catalog, struct pressure pressure)
{
	struct candidates candidates = { catalog, largest_holder(catalog, pressure.counts_stored),
					 pressure.counts_stored };
	size_t i = pressure.is_urgent ? ARRAY_SIZE(ladder) - 1 : 0;
	struct plan plan = {};

	for (; candidates.holder.n_bytes > 0 && plan.n_inputs == 0 && i < ARRAY_SIZE(ladder); i++) {
		candidates.age_ms = ladder[i].age_ms;
		plan = plan_rung(&candidates, ladder[i].reduction);
	}
	return plan;
}
