/* A profile that also keeps each series' stacks apart, for exports that label their samples. */
#pragma once

#include "profile/profile.h"

struct series_stacks {
	uint32_t series;
	struct rows stacks;
};

struct breakdown {
	struct profile profile;
	struct series_stacks *items;
	size_t n;
};

/* A merge's `project` that tells series apart by program, thread name, cgroup and unit. */
bool project_to_labels(struct series *series, const struct table *source, void *context);

/* Like profile_init(). */
int breakdown_init(struct breakdown *breakdown, struct merge *merge);
void breakdown_deinit(struct breakdown *breakdown);
