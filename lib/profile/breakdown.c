#include "profile/breakdown.h"

bool project_to_labels(struct series *series, const struct table *source, void *context)
{
	*series = (struct series){ .comm = series->comm,
				   .thread = series->thread,
				   .cgroup = series->cgroup,
				   .unit = series->unit };
	return true;
}

int breakdown_init(struct breakdown *breakdown, struct merge *merge)
{
	*breakdown = (struct breakdown){
		.items = calloc(merge->tallies.n_open + 1, sizeof(*breakdown->items)),
	};
	if (!breakdown->items)
		return -ENOMEM;

	FOR_EACH_TALLY (&merge->tallies, tally) {
		struct series_stacks *item = &breakdown->items[breakdown->n++];

		item->series = tally->series;
		FOR_EACH_ROW (&tally->stacks, row)
			rows_append(&item->stacks, *row);
		rows_sort(&item->stacks);
		if (item->stacks.failed)
			return -ENOMEM;
	}
	return profile_init(&breakdown->profile, merge);
}

void breakdown_deinit(struct breakdown *breakdown)
{
	for (size_t i = 0; i < breakdown->n; i++)
		rows_deinit(&breakdown->items[i].stacks);
	free(breakdown->items);
	profile_deinit(&breakdown->profile);
	*breakdown = (struct breakdown){};
}
