#include "query/diff.h"

#include <math.h>

#define NODE_SHAPE SHAPE(struct node, offsetof(struct node, n_samples))
#define CALL_SHAPE SHAPE(struct diff_call, offsetof(struct diff_call, n_samples))

/* Turns a sum of two shares into a whole number. */
#define WEIGHT_SCALE 0x1p52

void diff_deinit(struct diff *diff)
{
	matching_deinit(&diff->matching);
	for (enum side side = 0; side < N_SIDES; side++)
		labels_deinit(&diff->labels[side]);
	free(diff->functions);
	set_deinit(&diff->calls);
	tree_deinit(&diff->tree);
	free(diff->nodes);
}

static double ratio(uint64_t part, uint64_t whole)
{
	return whole > 0 ? (double)part / whole : NAN;
}

/* A kernel function on one side only is not `is_new`: such work varies with the machine's state. */
static struct shares shares_of(const struct diff *diff, const uint64_t counts[N_SIDES],
			       uint32_t caller, uint32_t function)
{
	const struct matching *matching = &diff->matching;
	bool is_on_one_side = !counts[SIDE_BASE] || !counts[SIDE_NEW];

	return (struct shares){
		{ ratio(counts[SIDE_BASE], diff->n_samples[SIDE_BASE]),
		  ratio(counts[SIDE_NEW], diff->n_samples[SIDE_NEW]) },
		matching->is_rebuilt[caller] || matching->is_rebuilt[function] ||
			(is_on_one_side && !matching->functions[function].is_kernel),
	};
}

struct shares diff_function_shares(const struct diff *diff, uint32_t function, bool is_total)
{
	const struct diff_counts *counts = &diff->functions[function];

	return shares_of(diff, is_total ? counts->n_total_samples : counts->n_samples, 0, function);
}

struct shares diff_call_shares(const struct diff *diff, const struct diff_call *call)
{
	return shares_of(diff, call->n_samples, call->caller, call->callee);
}

struct shares diff_node_shares(const struct diff *diff, uint32_t number)
{
	const struct node *node = tree_node(&diff->tree, number);

	return shares_of(diff, diff->nodes[number].n_total_samples,
			 tree_node(&diff->tree, node->parent)->label, node->label);
}

static int add_tree(struct diff *diff, enum side side, const struct tree *tree)
{
	CLEANUP(freep) uint32_t *copies = calloc(tree->nodes.n, sizeof(*copies));

	if (!copies)
		return -ENOMEM;
	diff->n_samples[side] = tree_node(tree, 0)->n_total_samples;
	for (uint32_t i = 1; i < tree->nodes.n; i++) {
		const struct node *node = tree_node(tree, i);
		uint32_t function = diff->matching.numbers[side][node->label];

		copies[i] = set_add(&diff->tree.nodes, NODE_SHAPE,
				    &(struct node){ copies[node->parent], function });
		if (copies[i] == 0)
			return -ENOMEM;
		diff->nodes[copies[i]].n_samples[side] += node->n_samples;
		diff->nodes[copies[i]].n_total_samples[side] += node->n_total_samples;
	}
	return 0;
}

static int merge_trees(struct diff *diff, const struct tree trees[N_SIDES])
{
	size_t n_most = (size_t)trees[SIDE_BASE].nodes.n + trees[SIDE_NEW].nodes.n;

	diff->nodes = calloc(n_most, sizeof(*diff->nodes));
	if (!diff->nodes || set_reserve(&diff->tree.nodes, NODE_SHAPE, 1) < 0 ||
	    add_tree(diff, SIDE_BASE, &trees[SIDE_BASE]) < 0 ||
	    add_tree(diff, SIDE_NEW, &trees[SIDE_NEW]) < 0)
		return -ENOMEM;

	for (uint32_t i = 1; i < diff->tree.nodes.n; i++) {
		struct shares shares = diff_node_shares(diff, i);

		tree_node(&diff->tree, i)->n_total_samples =
			(fmax(shares.of[SIDE_BASE], 0) + fmax(shares.of[SIDE_NEW], 0)) *
			WEIGHT_SCALE;
	}
	return 0;
}

static void add_counts(uint64_t sum[N_SIDES], const uint64_t more[N_SIDES])
{
	for (enum side side = 0; side < N_SIDES; side++)
		sum[side] += more[side];
}

/* A depth-first walk, which counts how often each function and each call is on the way down. */
struct walk {
	struct step {
		uint32_t child, sibling;
		uint32_t call; /* From its parent, or 0. */
	} * steps;
	uint32_t *n_functions_above;
	uint32_t *n_calls_above;
};

static void walk_deinit(struct walk *walk)
{
	free(walk->steps);
	free(walk->n_functions_above);
	free(walk->n_calls_above);
}

/*
 * Code without a name stands for any number of functions, as does V8's interpreter. Which of them
 * a JIT has compiled by when differs from run to run.
 */
static bool is_one_function(const struct diff *diff, uint32_t number)
{
	const char *name = diff->matching.functions[number].name;

	return diff_is_function(diff, number) && name &&
	       !streq(name, "Builtins_InterpreterEntryTrampoline");
}

static int walk_init(struct walk *walk, struct diff *diff)
{
	const struct tree *tree = &diff->tree;

	walk->steps = calloc(tree->nodes.n, sizeof(*walk->steps));
	walk->n_functions_above = calloc(diff->matching.n, sizeof(uint32_t));
	walk->n_calls_above = calloc(tree->nodes.n, sizeof(uint32_t));
	if (!walk->steps || !walk->n_functions_above || !walk->n_calls_above ||
	    set_reserve(&diff->calls, CALL_SHAPE, 1) < 0)
		return -ENOMEM;

	for (uint32_t i = 1; i < tree->nodes.n; i++) {
		const struct node *node = tree_node(tree, i);
		struct diff_call call = { tree_node(tree, node->parent)->label, node->label };

		walk->steps[i].sibling = EXCHANGE(walk->steps[node->parent].child, i);
		if (!is_one_function(diff, call.caller) || !is_one_function(diff, call.callee))
			continue;
		walk->steps[i].call = set_add(&diff->calls, CALL_SHAPE, &call);
		if (walk->steps[i].call == 0)
			return -ENOMEM;
	}
	return 0;
}

static void enter(struct walk *walk, struct diff *diff, uint32_t at)
{
	uint32_t function = tree_node(&diff->tree, at)->label, call = walk->steps[at].call;
	const struct diff_counts *counts = &diff->nodes[at];

	add_counts(diff->functions[function].n_samples, counts->n_samples);
	if (walk->n_functions_above[function]++ == 0)
		add_counts(diff->functions[function].n_total_samples, counts->n_total_samples);
	if (walk->n_calls_above[call]++ == 0 && call > 0)
		add_counts(diff_call(diff, call)->n_samples, counts->n_total_samples);
}

/* Leaves @at, and each node above it that has no more children. Returns the next to enter, or 0. */
static uint32_t leave(struct walk *walk, const struct diff *diff, uint32_t at)
{
	for (; at > 0; at = tree_node(&diff->tree, at)->parent) {
		walk->n_functions_above[tree_node(&diff->tree, at)->label]--;
		walk->n_calls_above[walk->steps[at].call]--;
		if (walk->steps[at].sibling)
			return walk->steps[at].sibling;
	}
	return 0;
}

static int count_functions_and_calls(struct diff *diff)
{
	CLEANUP(walk_deinit) struct walk walk = {};

	diff->functions = calloc(diff->matching.n, sizeof(*diff->functions));
	if (!diff->functions || walk_init(&walk, diff) < 0)
		return -ENOMEM;
	for (uint32_t at = walk.steps[0].child; at > 0;
	     at = walk.steps[at].child ?: leave(&walk, diff, at))
		enter(&walk, diff, at);
	return 0;
}

static uint64_t count_typed(const uint64_t *of)
{
	return of[COUNT_TAKEN] - MIN(of[COUNT_TYPE + BRANCH_UNKNOWN], of[COUNT_TAKEN]);
}

static void add_mix(struct diff *diff, const char *name, double before, double after)
{
	if (name && before + after > 0)
		diff->mix[diff->n_mix++] =
			(struct diff_mix){ name,
					   { { before, after }, diff->matching.has_rebuilt } };
}

static void compare_mix(struct diff *diff, const struct profile profiles[N_SIDES])
{
	unsigned int measured =
		profiles[SIDE_BASE].table->measured & profiles[SIDE_NEW].table->measured;
	const uint64_t *a = profiles[SIDE_BASE].total.of, *b = profiles[SIDE_NEW].total.of;

	for (unsigned int type = BRANCH_COND; type < N_BRANCH_TYPES; type++)
		add_mix(diff, branch_type_name(type, measured),
			ratio(a[COUNT_TYPE + type], count_typed(a)),
			ratio(b[COUNT_TYPE + type], count_typed(b)));

	/* Which of the two boundaries a branch crosses depends on where its file was loaded. */
	add_mix(diff, "cross_page", ratio(a[COUNT_CROSS_4K] + a[COUNT_CROSS_2M], count_typed(a)),
		ratio(b[COUNT_CROSS_4K] + b[COUNT_CROSS_2M], count_typed(b)));
	if (measured & MEASURED_NOT_TAKEN)
		add_mix(diff, "cond_not_taken",
			ratio(a[COUNT_NOT_TAKEN], a[COUNT_NOT_TAKEN] + a[COUNT_TYPE + BRANCH_COND]),
			ratio(b[COUNT_NOT_TAKEN],
			      b[COUNT_NOT_TAKEN] + b[COUNT_TYPE + BRANCH_COND]));
	if (measured & MEASURED_MISPREDICTIONS)
		add_mix(diff, "mispredicted", ratio(a[COUNT_MISPREDICTED], a[COUNT_TAKEN]),
			ratio(b[COUNT_MISPREDICTED], b[COUNT_TAKEN]));
}

static bool could_change(struct shares shares)
{
	return fmax(shares.of[SIDE_BASE], shares.of[SIDE_NEW]) > NOISE_MIN_CHANGE;
}

static int measure_noise(struct diff *diff, const struct profile profiles[N_SIDES])
{
	CLEANUP(freep) struct shares *shares = calloc(diff->matching.n, sizeof(*shares));
	const uint64_t cpu_ns[N_SIDES] = { profiles[SIDE_BASE].total.of[COUNT_CPU_NS],
					   profiles[SIDE_NEW].total.of[COUNT_CPU_NS] };
	size_t n_compared = diff->n_mix;

	if (!shares)
		return -ENOMEM;
	for (uint32_t i = 1; i < diff->matching.n; i++) {
		shares[i] = diff_function_shares(diff, i, false);
		n_compared += could_change(shares[i]);
	}
	for (uint32_t i = 1; i < diff->calls.n; i++)
		n_compared += could_change(diff_call_shares(diff, diff_call(diff, i)));
	if (noise_init(&diff->noise, diff->n_samples, cpu_ns, shares, diff->matching.n,
		       n_compared) < 0)
		return -ENOMEM;

	/*
	 * A sample's branches are not independent, so the mix's evidence is the number of samples.
	 */
	diff->mix_noise = diff->noise;
	for (enum side side = 0; side < N_SIDES; side++)
		diff->mix_noise.n_samples[side] =
			profiles[side].total.of[COUNT_SAMPLES] ?: diff->n_samples[side];
	return 0;
}

static enum verdict judge(const struct diff *diff)
{
	bool has_changed = false;

	for (uint32_t i = 1; i < diff->matching.n; i++)
		has_changed |= noise_judge(&diff->noise, diff_function_shares(diff, i, false)) != 0;
	for (uint32_t i = 1; i < diff->calls.n; i++)
		has_changed |=
			noise_judge(&diff->noise, diff_call_shares(diff, diff_call(diff, i))) != 0;
	for (size_t i = 0; i < diff->n_mix; i++)
		has_changed |= noise_judge(&diff->mix_noise, diff->mix[i].shares) != 0;

	if (has_changed)
		return VERDICT_CHANGED;
	return noise_has_too_few_samples(&diff->noise) ? VERDICT_TOO_FEW_SAMPLES
						       : VERDICT_UNCHANGED;
}

int diff_init(struct diff *diff, struct profile profiles[N_SIDES])
{
	struct labels *labels = diff->labels;
	struct tree trees[N_SIDES] = {};
	int r = 0;

	*diff = (struct diff){};
	for (enum side side = 0; r == 0 && side < N_SIDES; side++)
		r = labels_init(&labels[side], &profiles[side])
			    ?: tree_init(&trees[side], &labels[side]);
	r = r ?: matching_init(&diff->matching, labels, trees) ?: merge_trees(diff, trees);
	for (enum side side = 0; side < N_SIDES; side++)
		tree_deinit(&trees[side]);

	compare_mix(diff, profiles);
	r = r ?: count_functions_and_calls(diff) ?: measure_noise(diff, profiles);
	if (r == 0)
		diff->verdict = judge(diff);
	return r;
}
