#include "perfctl/formats/arcs.h"

void arcs_deinit(struct arcs *arcs)
{
	free(arcs->items);
	*arcs = (struct arcs){};
}

int arcs_add(struct arcs *arcs, const struct arc *arc)
{
	if (RESERVE(arcs->items, arcs->capacity, arcs->n + 1) < 0)
		return -ENOMEM;
	arcs->items[arcs->n++] = *arc;
	return 0;
}

static int compare_arcs(const void *left, const void *right)
{
	const struct arc *a = left, *b = right;

	return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to) ?: COMPARE(a->end, b->end);
}

void arcs_merge(struct arcs *arcs)
{
	struct arc *last = arcs->items;

	if (arcs->n == 0)
		return;
	qsort(arcs->items, arcs->n, sizeof(*last), compare_arcs);
	for (size_t i = 1; i < arcs->n; i++) {
		const struct arc *arc = &arcs->items[i];

		if (compare_arcs(last, arc) == 0) {
			last->count += arc->count;
			last->n_mispredicted += arc->n_mispredicted;
		} else {
			*++last = *arc;
		}
	}
	arcs->n = last + 1 - arcs->items;
}

uint64_t arcs_total(const struct arcs *arcs)
{
	uint64_t total = 0;

	FOR_EACH_ARC (arcs, arc)
		total += arc->count;
	return total;
}

int arcs_project(const struct arcs *arcs, arc_view_fn view, const void *context, struct arcs *ret)
{
	FOR_EACH_ARC (arcs, arc) {
		struct arc copy = *arc;

		if (view(&copy, context) && arcs_add(ret, &copy) < 0)
			return -ENOMEM;
	}
	arcs_merge(ret);
	return 0;
}

bool arc_as_edge(struct arc *arc, const void *unused)
{
	arc->end = 0;
	return true;
}

bool arc_as_inner_edge(struct arc *arc, const void *unused)
{
	return arc_as_edge(arc, NULL) && arc->from != NOWHERE && arc->to != NOWHERE;
}

bool arc_as_range(struct arc *arc, const void *unused)
{
	arc->from = 0;
	return arc->end != NOWHERE;
}
