#include "query/branches.h"

void branch_list_deinit(struct branch_list *list)
{
	labels_deinit(&list->labels);
	free(TAKE(list->branches));
}

/*
 * One instruction can be in several objects: in copies of one build, or in a JIT function that its
 * map has listed again. So a branch is known by its functions and its offsets in them.
 */
struct end {
	uint64_t label;
	uint64_t offset;
};

struct site {
	struct end from;

	uint64_t n_taken;
	uint64_t n_not_taken;
	uint64_t n_missed_not_taken;
	struct misses misses;
};

/* A function's time is shared out among its misses. */
struct function_misses {
	uint64_t time;
	struct misses misses;
};

struct keyed_branch {
	uint32_t site;
	uint32_t type;
	struct end to;

	struct branch_total total;
	uint64_t n_missed;
};

#define SITE_SHAPE SHAPE(struct site, sizeof(struct end))
#define BRANCH_SHAPE SHAPE(struct keyed_branch, offsetof(struct keyed_branch, total))

static struct end end_of(struct labels *labels, uint64_t location)
{
	const struct object *object = table_object_at(labels->profile->table, location);
	struct place place = labels_find(labels, location);

	if (object_is_elf(object) || (object->kind == OBJECT_KERNEL && object->build_id.size > 0))
		return (struct end){ place.label, location_offset(location) };
	return (struct end){ place.label, object->address + location_offset(location) };
}

static int add_edge(struct branch_list *list, struct set *sites, struct set *branches,
		    const struct edge *edge, const struct row *row)
{
	struct site key = { end_of(&list->labels, edge->from) }, *site;
	struct keyed_branch branch = { set_add(sites, SITE_SHAPE, &key), kind_type(edge->kind) };
	uint64_t n_missed = edge->kind & KIND_MISSED ? row->count : 0;
	struct keyed_branch *found;
	uint32_t number;

	if (branch.site == 0)
		return -ENOMEM;
	site = (struct site *)sites->items + branch.site;
	misses_note(&site->misses, edge->kind, row->count);
	if (edge->kind & KIND_NOT_TAKEN) {
		site->n_not_taken += row->count;
		site->n_missed_not_taken += n_missed;
		return 0;
	}
	site->n_taken += row->count;

	branch.to = end_of(&list->labels, edge->to);
	branch.total = (struct branch_total){ edge->from, edge->to, key.from.label, branch.to.label,
					      branch.type };
	number = set_add(branches, BRANCH_SHAPE, &branch);
	if (number == 0)
		return -ENOMEM;
	found = (struct keyed_branch *)branches->items + number;
	found->total.count += row->count;
	found->total.mispredicted += edge->kind & KIND_MISPREDICTED ? row->count : 0;
	found->total.cycles += row->weight;
	found->n_missed += n_missed;
	return 0;
}

static bool is_in_scope(const struct branch_scope *scope, uint64_t location)
{
	return !scope->has || scope->has(location, scope->context);
}

/* By label. Returns NULL without memory. */
static struct function_misses *add_up_functions(struct labels *labels, const struct set *sites,
						const struct branch_scope *scope)
{
	const struct profile *profile = labels->profile;
	size_t n_labels = labels->n;
	struct function_misses *functions = calloc(n_labels + 1, sizeof(*functions));

	if (!functions)
		return NULL;
	for (uint32_t i = 1; i < sites->n; i++) {
		const struct site *site = (struct site *)sites->items + i;

		misses_add(&functions[site->from.label].misses, &site->misses);
	}
	FOR_EACH_ROW (&profile->stacks, row) {
		uint64_t location = table_frame_location(profile->table, row->id);
		uint32_t label;

		if (!is_in_scope(scope, location))
			continue;
		label = labels_find(labels, location).label;
		if (label < n_labels)
			functions[label].time += stack_time(row);
	}
	return functions;
}

static double miss_time(const struct keyed_branch *branch, const struct site *site,
			const struct function_misses *function, unsigned int measured)
{
	const struct misses *all = &function->misses;
	uint64_t n = branch->total.mispredicted + branch->n_missed + site->n_missed_not_taken;

	if (!(measured & MEASURED_MISPREDICTIONS) && isnan(misses_estimate(&site->misses)))
		return NAN;
	return (double)function->time * misses_time_share(all) * (double)n /
	       (double)MAX(all->n_mispredicted + all->n_missed, 1);
}

int branch_list_init(struct branch_list *list, struct profile *profile, bool with_kernel)
{
	*list = (struct branch_list){};
	return labels_init(&list->labels, profile)
		       ?: branch_list_fill(list, (struct branch_scope){ with_kernel });
}

int branch_list_fill(struct branch_list *list, struct branch_scope scope)
{
	CLEANUP(set_deinit) struct set sites = {}, branches = {};
	CLEANUP(freep) struct function_misses *functions = NULL;
	const struct profile *profile = list->labels.profile;
	const struct table *table = profile->table;
	int r = 0;

	FOR_EACH_ROW (&profile->edges, row) {
		const struct edge *edge = table_edge(table, row->id);

		if (r == 0 && kind_speculation(edge->kind) != SPECULATION_WRONG_PATH &&
		    is_in_scope(&scope, edge->from) &&
		    (scope.with_kernel ||
		     !(table_is_kernel(table, edge->from) || table_is_kernel(table, edge->to))))
			r = add_edge(list, &sites, &branches, edge, row);
	}
	r = r ?: set_reserve(&branches, BRANCH_SHAPE, 0) ?: set_reserve(&sites, SITE_SHAPE, 0);
	functions = r == 0 ? add_up_functions(&list->labels, &sites, &scope) : NULL;
	if (!functions || list->labels.failed)
		return -ENOMEM;

	/* The list is the largest part of a query's memory, so it overwrites the set's items. */
	list->branches = TAKE(branches.items);
	for (uint32_t i = 1; i < branches.n; i++) {
		struct keyed_branch branch;
		const struct site *site;

		memcpy(&branch, (char *)list->branches + i * sizeof(branch), sizeof(branch));
		site = (struct site *)sites.items + branch.site;
		branch.total.site_count = site->n_taken;
		branch.total.not_taken = site->n_not_taken;
		branch.total.miss_estimate = misses_estimate(&site->misses);
		branch.total.miss_time =
			miss_time(&branch, site, &functions[site->from.label], table->measured);
		list->branches[list->n_branches++] = branch.total;
	}
	return 0;
}

static int compare_calls(const void *left, const void *right)
{
	const struct branch_total *a = left, *b = right;

	return COMPARE(a->from_label, b->from_label) ?: COMPARE(a->to_label, b->to_label);
}

/* A jump to the start of another function is a tail call, or a PLT stub's. */
static bool is_call(struct branch_list *list, const struct branch_total *branch)
{
	const struct function *target;

	if (branch->type == BRANCH_CALL || branch->type == BRANCH_IND_CALL ||
	    branch->type == BRANCH_COND_CALL)
		return true;
	if (branch->type == BRANCH_RET || branch->from_label == branch->to_label)
		return false;
	target = labels_find(&list->labels, branch->to).function;
	return target && target->location == branch->to;
}

void branch_list_keep_calls(struct branch_list *list)
{
	struct branch_total *calls = list->branches;
	size_t n = 0, n_merged = 0;

	for (size_t i = 0; i < list->n_branches; i++)
		if (is_call(list, &calls[i]))
			calls[n++] = calls[i];
	qsort(calls, n, sizeof(*calls), compare_calls);

	for (size_t i = 0; i < n; i++)
		if (n_merged > 0 && compare_calls(&calls[n_merged - 1], &calls[i]) == 0)
			calls[n_merged - 1].count += calls[i].count;
		else
			calls[n_merged++] = calls[i];
	list->n_branches = n_merged;
}

struct spelling labels_spell(struct labels *labels, uint64_t location)
{
	struct place place = labels_find(labels, location);
	struct spelling spelling = { labels_get(labels, place.label), true,
				     location_offset(location) };

	if (place.function)
		spelling.offset = location - place.function->location;
	else
		spelling.has_offset =
			object_is_elf(table_object_at(labels->profile->table, location));
	return spelling;
}
