#include "stats/branch_list.h"

void branch_list_deinit(struct branch_list *list)
{
	free(TAKE(list->branches));
}

static int compare_sites(const struct branch_total *a, const struct branch_total *b)
{
	return COMPARE(a->edge->from, b->edge->from) ?: COMPARE(a->from->number, b->from->number);
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch_total *a = left, *b = right;

	return compare_sites(a, b)		      ?: COMPARE(a->edge->to, b->edge->to)
	       ?: COMPARE(a->to->number, b->to->number) ?: COMPARE(branch_total_type(a),
								   branch_total_type(b));
}

static int collect(struct branch_list *list, struct function_index *index, bool with_kernel)
{
	for (size_t i = 0; i < process_n_edges(index->process); i++) {
		const struct edge *edge = process_edge(index->process, i);
		struct branch_total *branch = &list->branches[list->n_branches];

		if (edge->folded || (edge->kind & KIND_OTHER & ~KIND_NOT_TAKEN) ||
		    (!with_kernel && edge_touches_kernel(edge)))
			continue;
		*branch = (struct branch_total){
			.edge = edge,
			.from = function_index_from(index, edge).function,
			.to = function_index_to(index, edge).function,
			.count = edge->count,
			.mispredicted = edge->kind & KIND_MISPREDICTED ? edge->count : 0,
			.cycles = edge->cycles,
		};
		if (!branch->from || !branch->to)
			return -ENOMEM;
		list->n_branches++;
	}
	return 0;
}

/* Merges the rows of one instruction, from @first to before @end, onto the end of the list. */
static void merge_site(struct branch_list *list, size_t first, size_t end)
{
	struct branch_total *branches = list->branches;
	size_t site = list->n_branches;
	uint64_t taken = 0, not_taken = 0;

	for (size_t i = first; i < end; i++) {
		struct branch_total row = branches[i];

		if (row.edge->kind & KIND_NOT_TAKEN) {
			not_taken += row.count;
			continue;
		}
		taken += row.count;
		if (list->n_branches > site &&
		    compare_branches(&branches[list->n_branches - 1], &row) == 0) {
			branches[list->n_branches - 1].count += row.count;
			branches[list->n_branches - 1].mispredicted += row.mispredicted;
			branches[list->n_branches - 1].cycles += row.cycles;
		} else {
			branches[list->n_branches++] = row;
		}
	}
	for (; site < list->n_branches; site++) {
		branches[site].site_count = taken;
		branches[site].not_taken = not_taken;
	}
}

int branch_list_init(struct branch_list *list, struct function_index *index, bool with_kernel)
{
	size_t n_rows;

	list->n_branches = 0;
	list->branches =
		reallocarray(NULL, process_n_edges(index->process) + 1, sizeof(*list->branches));
	if (!list->branches || collect(list, index, with_kernel) < 0)
		return -ENOMEM;

	n_rows = EXCHANGE(list->n_branches, 0);
	qsort(list->branches, n_rows, sizeof(*list->branches), compare_branches);
	for (size_t first = 0, end = 0; first < n_rows; first = end) {
		while (end < n_rows &&
		       compare_sites(&list->branches[first], &list->branches[end]) == 0)
			end++;
		merge_site(list, first, end);
	}
	return 0;
}
