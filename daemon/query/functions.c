#include "query/functions.h"

static int label_edges(struct function_list *list, const struct profile *profile)
{
	struct counts seen = {};

	list->edge_labels = calloc(profile->edges.n + 1, sizeof(*list->edge_labels));
	if (!list->edge_labels)
		return -ENOMEM;
	FOR_EACH_ROW (&profile->edges, row) {
		const struct edge *edge = table_edge(profile->table, row->id);

		list->edge_labels[row - profile->edges.items] =
			labels_find(&list->labels, edge->from).label;
		counts_note(&seen, edge->kind, row->count, row->weight);
	}

	for (size_t i = COUNT_TAKEN; i < N_COUNTERS; i++)
		list->remainder.of[i] =
			profile->total.of[i] - MIN(seen.of[i], profile->total.of[i]);
	if (list->remainder.of[COUNT_TAKEN] + list->remainder.of[COUNT_NOT_TAKEN] > 0)
		list->unknown = labels_find(&list->labels, 0).label;
	return 0;
}

static void add_stacks(struct function_list *list, const struct tree *tree)
{
	for (uint32_t i = 1; i < tree->nodes.n; i++) {
		const struct node *node = tree_node(tree, i);
		struct function_row *row = &list->rows[node->label];

		row->n_samples += node->n_samples;
		row->cpu_ns += node->total_cpu_ns;
		if (node->parent > 0)
			list->rows[tree_node(tree, node->parent)->label].cpu_ns -=
				node->total_cpu_ns;
		if (!node->recurs) {
			row->n_total_samples += node->n_total_samples;
			row->total_cpu_ns += node->total_cpu_ns;
		}
	}
}

int function_list_init(struct function_list *list, struct profile *profile)
{
	CLEANUP(tree_deinit) struct tree tree = {};
	int r;

	*list = (struct function_list){};
	r = labels_init(&list->labels, profile);
	r = r ?: label_edges(list, profile);
	r = r ?: tree_init_by_site(&tree, &list->labels);
	if (r < 0)
		return r;
	list->rows = calloc(list->labels.n, sizeof(*list->rows));
	if (!list->rows)
		return -ENOMEM;

	add_stacks(list, &tree);
	FOR_EACH_ROW (&profile->edges, row) {
		struct function_row *function =
			&list->rows[list->edge_labels[row - profile->edges.items]];
		unsigned int kind = table_edge(profile->table, row->id)->kind;

		function->n_branches += kind_is_taken(kind) ? row->count : 0;
		misses_note(&function->misses, kind, row->count);
	}
	list->rows[list->unknown].n_branches += list->remainder.of[COUNT_TAKEN];
	return 0;
}

void function_list_deinit(struct function_list *list)
{
	labels_deinit(&list->labels);
	free(list->rows);
	free(list->edge_labels);
}

bool function_list_has(const struct function_list *list, uint32_t label)
{
	return label > 0 && !labels_get(&list->labels, label)->is_mark;
}

void function_list_count(struct function_list *list)
{
	const struct profile *profile = list->labels.profile;

	FOR_EACH_ROW (&profile->edges, row) {
		struct counts *counts =
			list->rows[list->edge_labels[row - profile->edges.items]].counts;

		if (counts)
			counts_note(counts, table_edge(profile->table, row->id)->kind, row->count,
				    row->weight);
	}
	for (uint32_t label = 1; label < list->labels.n; label++) {
		const struct function_row *row = &list->rows[label];

		if (!row->counts)
			continue;
		row->counts->of[labels_get(&list->labels, label)->is_kernel ? COUNT_KERNEL_SAMPLES
									    : COUNT_SAMPLES] =
			row->n_samples;
		row->counts->of[COUNT_CPU_NS] = row->cpu_ns;
		if (label == list->unknown)
			counts_add(row->counts, &list->remainder);
		row->counts->of[COUNT_MISS_NS] = (uint64_t)function_row_miss_time(row);
	}
}
