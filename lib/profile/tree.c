#include "profile/tree.h"

#define NODE_SHAPE SHAPE(struct node, offsetof(struct node, n_samples))

void tree_deinit(struct tree *tree)
{
	set_deinit(&tree->nodes);
}

static uint32_t add_node(struct tree *tree, uint32_t parent, uint32_t label)
{
	return set_add(&tree->nodes, NODE_SHAPE, &(struct node){ parent, label });
}

/* A recording file may hold any counts, and tree_order() needs a parent to outweigh its children.
 */
static void add_without_wrapping(uint64_t *sum, uint64_t n)
{
	*sum += MIN(n, UINT64_MAX - *sum);
}

static void add_samples(struct tree *tree, uint32_t number, uint64_t n_samples, uint64_t cpu_ns)
{
	tree_node(tree, number)->n_samples += n_samples;
	add_without_wrapping(&tree_node(tree, number)->n_total_samples, n_samples);
	tree_node(tree, number)->total_cpu_ns += cpu_ns;
}

static void add_up(struct tree *tree)
{
	for (uint32_t i = tree->nodes.n; i-- > 1;) {
		const struct node *node = tree_node(tree, i);

		add_without_wrapping(&tree_node(tree, node->parent)->n_total_samples,
				     node->n_total_samples);
		tree_node(tree, node->parent)->total_cpu_ns += node->total_cpu_ns;
	}
}

/* Walks the tree depth first, counting how often each label is on the way down. */
static int find_recursion(struct tree *tree, uint32_t n_labels)
{
	CLEANUP(freep) struct links {
		uint32_t child, sibling;
	} *links = calloc(tree->nodes.n, sizeof(*links));
	CLEANUP(freep) uint32_t *n_above = calloc(n_labels, sizeof(*n_above));

	if (!links || !n_above)
		return -ENOMEM;
	for (uint32_t i = 1; i < tree->nodes.n; i++)
		links[i].sibling = EXCHANGE(links[tree_node(tree, i)->parent].child, i);

	for (uint32_t at = links[0].child; at > 0;) {
		tree_node(tree, at)->recurs = n_above[tree_node(tree, at)->label]++ > 0;
		if (links[at].child) {
			at = links[at].child;
			continue;
		}
		for (; at > 0 && !links[at].sibling; at = tree_node(tree, at)->parent)
			n_above[tree_node(tree, at)->label]--;
		n_above[tree_node(tree, at)->label]--;
		at = links[at].sibling;
	}
	return 0;
}

static int build(struct tree *tree, struct labels *labels, bool joins)
{
	const struct profile *profile = labels->profile;
	const struct table *table = profile->table;
	CLEANUP(freep) uint32_t *site_labels = calloc(table->sites.n, sizeof(uint32_t));
	CLEANUP(freep) uint32_t *nodes = calloc(table->frames.n, sizeof(uint32_t));

	*tree = (struct tree){};
	if (!site_labels || !nodes ||
	    (joins ? set_reserve(&tree->nodes, NODE_SHAPE, 1)
		   : set_allocate(&tree->nodes, NODE_SHAPE, table->frames.n)) < 0)
		return -ENOMEM;

	for (uint32_t i = 0; i < table->sites.n; i++)
		site_labels[i] = i > 0 ? labels_find(labels, *table_site(table, i)).label : 0;
	for (uint32_t i = 1; i < table->frames.n; i++) {
		const struct frame *frame = table_frame(table, i);
		struct node node = { nodes[frame->parent], site_labels[frame->site] };

		nodes[i] = joins ? add_node(tree, node.parent, node.label) : i;
		if (!joins)
			*tree_node(tree, i) = node;
		if (nodes[i] == 0)
			return -ENOMEM;
	}
	FOR_EACH_ROW (&profile->stacks, row)
		add_samples(tree, nodes[row->id], row->count, row->weight);
	add_up(tree);
	return labels->failed ? -ENOMEM : find_recursion(tree, labels->n);
}

int tree_init(struct tree *tree, struct labels *labels)
{
	return build(tree, labels, true);
}

int tree_init_by_site(struct tree *tree, struct labels *labels)
{
	return build(tree, labels, false);
}

static int add_callers(struct tree *tree, const struct tree *whole, uint32_t chosen)
{
	uint32_t number = 0;

	for (uint32_t at = chosen; at > 0; at = tree_node(whole, at)->parent) {
		number = add_node(tree, number, tree_node(whole, at)->label);
		if (number == 0)
			return -ENOMEM;
	}
	add_samples(tree, number, tree_node(whole, chosen)->n_total_samples,
		    tree_node(whole, chosen)->total_cpu_ns);
	return 0;
}

/* The copy's time is subtracted from its parent's, since add_up() will add it there again. */
static uint32_t copy_node(struct tree *tree, uint32_t parent, const struct node *node)
{
	uint32_t number = add_node(tree, parent, node->label);

	if (number > 0)
		add_samples(tree, number, node->n_samples, node->total_cpu_ns);
	if (number > 0 && parent > 0)
		tree_node(tree, parent)->total_cpu_ns -= node->total_cpu_ns;
	return number;
}

int tree_init_around(struct tree *tree, const struct tree *whole, const bool *is_chosen,
		     bool upward)
{
	/* By node of @whole: 0 outside the chosen parts; else its copy, or with @upward just 1. */
	CLEANUP(freep) uint32_t *copies = calloc(whole->nodes.n, sizeof(uint32_t));

	*tree = (struct tree){};
	if (!copies || set_reserve(&tree->nodes, NODE_SHAPE, 1) < 0)
		return -ENOMEM;

	for (uint32_t i = 1; i < whole->nodes.n; i++) {
		const struct node *node = tree_node(whole, i);
		uint32_t parent = copies[node->parent];

		if (!parent && !is_chosen[node->label])
			continue;
		if (upward)
			copies[i] = parent || add_callers(tree, whole, i) == 0;
		else
			copies[i] = copy_node(tree, parent, node);
		if (copies[i] == 0)
			return -ENOMEM;
	}
	add_up(tree);
	return 0;
}

struct weighed {
	uint64_t n_samples;
	uint32_t node;
};

/* A parent weighs at least as much as its child and is older, so it comes first. */
static int compare_weights(const void *left, const void *right)
{
	const struct weighed *a = left, *b = right;

	return COMPARE(b->n_samples, a->n_samples) ?: COMPARE(a->node, b->node);
}

int tree_order(const struct tree *tree, size_t limit, uint32_t **ret, size_t *ret_n)
{
	size_t n_all = tree->nodes.n - 1, n = MIN(n_all, limit);
	CLEANUP(freep) struct weighed *heaviest = calloc(n_all + 1, sizeof(*heaviest));
	CLEANUP(freep) uint32_t *order = calloc(n + 1, sizeof(*order));

	/* By node: first how many lie below it, then the place for its next child. */
	CLEANUP(freep) uint32_t *places = calloc(n_all + 1, sizeof(*places));

	if (!heaviest || !order || !places)
		return -ENOMEM;
	for (uint32_t i = 0; i < n_all; i++)
		heaviest[i] = (struct weighed){ tree_node(tree, i + 1)->n_total_samples, i + 1 };
	qsort(heaviest, n_all, sizeof(*heaviest), compare_weights);

	for (size_t i = n; i-- > 0;)
		places[tree_node(tree, heaviest[i].node)->parent] += places[heaviest[i].node] + 1;
	places[0] = 0;
	for (size_t i = 0; i < n; i++) {
		uint32_t node = heaviest[i].node, *next = &places[tree_node(tree, node)->parent];

		order[*next] = node;
		*next += EXCHANGE(places[node], *next + 1) + 1;
	}
	*ret = TAKE(order);
	*ret_n = n;
	return 0;
}
