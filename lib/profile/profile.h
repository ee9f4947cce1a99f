/*
 * A profile: a selection's counts, with time and series added up. Every view and export is a
 * function of one, which is why they agree with each other.
 */
#pragma once

#include "profile/merge.h"
#include "profile/names.h"

struct profile {
	struct table *table; /* Its dictionary. */
	struct counts total;
	struct rows stacks; /* One for each stack, whose weight is its CPU time. */
	struct rows edges;  /* One for each edge, whose weight is its cycles. */
	struct names names;
	/* By object: the address of its offset 0, or 0 if that differed between processes. */
	uint64_t *addresses;
};

/* Takes the counts out of a merge of step 0 that has not been finished. Returns 0 or -ENOMEM. */
int profile_init(struct profile *profile, struct merge *merge);
void profile_deinit(struct profile *profile);

/* Time is in nanoseconds, or in samples where a source does not measure those. */
static inline uint64_t stack_time(const struct row *row)
{
	return row->weight ?: row->count;
}

static inline uint64_t profile_time(const struct profile *profile)
{
	return profile->total.of[COUNT_CPU_NS] ?: counts_all_samples(&profile->total);
}

/* The address of @location. In a file that lay at several, its offset stands in. */
static inline uint64_t profile_address(const struct profile *profile, uint64_t location)
{
	return profile->addresses[location_object(location)] + location_offset(location);
}

/* NULL if no function is known there. */
static inline const struct function *profile_function(struct profile *profile, uint64_t location)
{
	uint32_t number = names_find(&profile->names, location);

	return number ? table_function(profile->table, number) : NULL;
}

static inline const char *profile_name(const struct profile *profile,
				       const struct function *function)
{
	return function ? texts_get(&profile->table->names, function->name) : NULL;
}

/* How many taken branches count in the total, but have lost their edges to a cap. */
uint64_t profile_dropped_branches(const struct profile *profile);
