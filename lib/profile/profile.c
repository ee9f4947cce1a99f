#include "profile/profile.h"

static int take_rows(struct rows *sum, struct rows *rows)
{
	if (!sum->items)
		*sum = EXCHANGE(*rows, (struct rows){});
	FOR_EACH_ROW (rows, row)
		rows_append(sum, *row);
	return sum->failed || rows->failed ? -ENOMEM : 0;
}

static int find_addresses(struct profile *profile)
{
	const struct table *table = profile->table;
	CLEANUP(freep) bool *is_placed = calloc(table->objects.n, sizeof(*is_placed));

	profile->addresses = calloc(table->objects.n, sizeof(*profile->addresses));
	if (!is_placed || !profile->addresses)
		return -ENOMEM;

	for (uint32_t i = 1; i < table->objects.n; i++)
		profile->addresses[i] = table_object(table, i)->address;
	for (uint32_t i = 1; i < table->placements.n; i++) {
		const struct placement *placement = table_placement(table, i);
		uint64_t *address = &profile->addresses[placement->object];

		if (!EXCHANGE(is_placed[placement->object], true))
			*address = placement->address;
		else if (*address != placement->address)
			*address = 0;
	}
	return 0;
}

int profile_init(struct profile *profile, struct merge *merge)
{
	*profile = (struct profile){ .table = TAKE(merge->table) };

	FOR_EACH_TALLY (&merge->tallies, tally) {
		counts_add(&profile->total, &tally->counts);
		if (take_rows(&profile->stacks, &tally->stacks) < 0 ||
		    take_rows(&profile->edges, &tally->edges) < 0)
			return -ENOMEM;
	}
	rows_sort(&profile->stacks);
	rows_sort(&profile->edges);
	return names_init(&profile->names, profile->table, merge->only_scope)
		       ?: find_addresses(profile);
}

void profile_deinit(struct profile *profile)
{
	table_free(profile->table);
	rows_deinit(&profile->stacks);
	rows_deinit(&profile->edges);
	names_deinit(&profile->names);
	free(profile->addresses);
	*profile = (struct profile){};
}

uint64_t profile_dropped_branches(const struct profile *profile)
{
	uint64_t n = profile->total.of[COUNT_TAKEN];

	FOR_EACH_ROW (&profile->edges, row)
		if (kind_is_taken(table_edge(profile->table, row->id)->kind))
			n -= MIN(n, row->count);
	return n;
}
