#include "query/code.h"

struct candidate {
	uint64_t location;
	uint64_t size;

	uint64_t count;
	uint32_t label;
};

struct bounds {
	uint64_t start;
	uint64_t end;
};

#define CANDIDATE_SHAPE SHAPE(struct candidate, offsetof(struct candidate, count))

void code_view_deinit(struct code_view *view)
{
	branch_list_deinit(&view->list);
	free(view->samples.items);
	free(view->ranges.items);
	free(view->not_taken.items);
}

static int consider(struct set *candidates, struct labels *labels, const struct code_wanted *wanted,
		    uint64_t location, uint64_t count)
{
	struct place place = labels_find(labels, location);
	const struct label *label = labels_get(labels, place.label);
	struct candidate candidate = { location_make(location_object(location), 0) };
	uint32_t number;

	if (!label_matches(label, wanted->function, wanted->module) ||
	    (label->is_kernel && !wanted->with_kernel))
		return 0;
	if (wanted->function && place.function)
		candidate = (struct candidate){ place.function->location, place.function->size,
						.label = place.label };
	else if (wanted->function ||
		 !object_is_elf(table_object_at(labels->profile->table, location)))
		return 0;
	if (wanted->offset && location_offset(candidate.location) != wanted->offset)
		return 0;

	number = set_add(candidates, CANDIDATE_SHAPE, &candidate);
	if (number > 0)
		((struct candidate *)candidates->items)[number].count += count;
	return number > 0 ? 0 : -ENOMEM;
}

static int choose(struct code_view *view, const struct code_wanted *wanted)
{
	struct labels *labels = &view->list.labels;
	const struct profile *profile = labels->profile;
	CLEANUP(set_deinit) struct set candidates = {};
	struct candidate best = {};
	int r = 0;

	FOR_EACH_ROW (&profile->stacks, row)
		if (r == 0)
			r = consider(&candidates, labels, wanted,
				     table_frame_location(profile->table, row->id), row->count);
	FOR_EACH_ROW (&profile->edges, row)
		if (r == 0)
			r = consider(&candidates, labels, wanted,
				     table_edge(profile->table, row->id)->from, row->count);

	for (uint32_t i = 1; i < candidates.n; i++)
		if (((struct candidate *)candidates.items)[i].count > best.count)
			best = ((struct candidate *)candidates.items)[i];
	view->object = table_object_at(profile->table, best.location);
	view->location = best.location;
	view->size = best.label ? best.size : UINT64_C(1) << 32;
	view->label = best.label;
	if (r < 0)
		return r;
	return best.count > 0 ? 0 : -ENOENT;
}

static bool is_same_code(const struct object *a, const struct object *b)
{
	if (a->kind != b->kind || object_is_jit(a))
		return object_is_jit(a) && object_is_jit(b) && a->scope == b->scope;
	if (a->build_id.size > 0)
		return build_id_equal(&a->build_id, &b->build_id);
	return a->path == b->path && a->address == b->address && a->inode == b->inode &&
	       a->ctime_ns == b->ctime_ns && a->scope == b->scope;
}

uint64_t code_view_address(const struct code_view *view, uint64_t location)
{
	const struct profile *profile = view->list.labels.profile;

	if (object_is_jit(view->object))
		return profile_address(profile, location);
	return profile_address(
		profile, location_make(location_object(view->location), location_offset(location)));
}

bool code_view_is_of(const struct code_view *view, uint64_t location)
{
	return is_same_code(view->object,
			    table_object_at(view->list.labels.profile->table, location));
}

static bool is_inside(struct code_view *view, uint64_t location)
{
	return code_view_is_of(view, location) &&
	       code_view_address(view, location) - code_view_address(view, view->location) <
		       view->size &&
	       (!view->label || labels_find(&view->list.labels, location).label == view->label);
}

/* Adds the straight run of @length bytes from @location, if it lies within the view. */
static int add_count(struct code_view *view, struct code_counts *counts, uint64_t location,
		     uint64_t length, uint64_t count)
{
	uint64_t address = code_view_address(view, location);

	if (!is_inside(view, location) ||
	    address + length - code_view_address(view, view->location) >= view->size)
		return 0;
	if (RESERVE(counts->items, counts->capacity, counts->n + 1) < 0)
		return -ENOMEM;
	counts->items[counts->n++] = (struct code_count){ address, address + length, count };
	return 0;
}

static int compare_counts(const void *left, const void *right)
{
	const struct code_count *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->end, b->end);
}

static void merge_counts(struct code_counts *counts)
{
	size_t n = 0;

	if (!counts->items)
		return;
	qsort(counts->items, counts->n, sizeof(*counts->items), compare_counts);
	for (size_t i = 0; i < counts->n; i++)
		if (n > 0 && compare_counts(&counts->items[n - 1], &counts->items[i]) == 0)
			counts->items[n - 1].count += counts->items[i].count;
		else
			counts->items[n++] = counts->items[i];
	counts->n = n;
}

static int gather(struct code_view *view)
{
	const struct profile *profile = view->list.labels.profile;
	int r = 0;

	FOR_EACH_ROW (&profile->stacks, row)
		if (r == 0)
			r = add_count(view, &view->samples,
				      table_frame_location(profile->table, row->id), 0, row->count);
	FOR_EACH_ROW (&profile->edges, row) {
		const struct edge *edge = table_edge(profile->table, row->id);

		if (r < 0)
			break;
		if (edge->kind & KIND_NOT_TAKEN)
			r = add_count(view, &view->not_taken, edge->from, 0, row->count);
		else if (edge->run)
			r = add_count(view, &view->ranges, edge->to, edge->run - 1, row->count);
	}
	merge_counts(&view->samples);
	merge_counts(&view->ranges);
	merge_counts(&view->not_taken);
	return r;
}

static int compare_branches(const void *left, const void *right, void *view)
{
	const struct branch_total *a = left, *b = right;

	return COMPARE(code_view_address(view, a->from), code_view_address(view, b->from))
		       ?: COMPARE(a->to, b->to);
}

static bool view_has(uint64_t location, void *view)
{
	return is_inside(view, location);
}

/* Only its own are added up, since a list of all would join those of builds with one layout. */
static int list_own_branches(struct code_view *view, bool with_kernel)
{
	struct branch_list *list = &view->list;
	int r = branch_list_fill(list, (struct branch_scope){ with_kernel, view_has, view });

	if (r == 0)
		qsort_r(list->branches, list->n_branches, sizeof(*list->branches), compare_branches,
			view);
	return r;
}

static void extend(struct bounds *extent, uint64_t address)
{
	extent->start = MIN(extent->start, address);
	extent->end = MAX(extent->end, address + 1);
}

/* The extent of a module's code is not stored, so it is that of all that was seen to run. */
static void fit_to_counts(struct code_view *view)
{
	const struct code_counts *lists[] = { &view->samples, &view->ranges, &view->not_taken };
	struct bounds extent = { UINT64_MAX, 0 };

	for (size_t list = 0; list < ARRAY_SIZE(lists); list++)
		for (size_t i = 0; i < lists[list]->n; i++) {
			extend(&extent, lists[list]->items[i].address);
			extend(&extent, lists[list]->items[i].end);
		}
	for (size_t i = 0; i < view->list.n_branches; i++)
		extend(&extent, code_view_address(view, view->list.branches[i].from));
	if (extent.end == 0)
		return;
	view->location += extent.start - code_view_address(view, view->location);
	view->size = extent.end - extent.start;
}

int code_view_init(struct code_view *view, struct profile *profile,
		   const struct code_wanted *wanted)
{
	int r;

	*view = (struct code_view){};
	r = labels_init(&view->list.labels, profile);
	r = r ?: choose(view, wanted);
	r = r ?: gather(view);
	r = r ?: list_own_branches(view, wanted->with_kernel);
	if (r < 0)
		return r;
	if (!view->label)
		fit_to_counts(view);
	return 0;
}
