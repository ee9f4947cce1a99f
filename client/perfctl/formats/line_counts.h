/*
 * A binary's counts by source line, as GCC looks them up: a tree of instances, whose roots are
 * functions, and whose other nodes are the places where a function was inlined.
 */
#pragma once

#include "perfctl/formats/profile_data.h"

/* A position is the line's distance from its function's start, above 16 bits of discriminator. */
struct instance {
	uint32_t parent;   /* 0 for a function. */
	uint32_t position; /* Of the call, in the parent. */
	uint64_t name;	   /* A number in `names`. */

	uint64_t n_entries;
	uint32_t first_child, next_sibling;
	uint32_t first_line;
};

struct line_count {
	uint32_t instance;
	uint32_t position;

	uint64_t count;
	uint32_t next;
	uint32_t first_target;

	/* A line ran as often as its busiest instruction, in each copy of its function. */
	const struct binary_function *copy;
	uint64_t count_in_copy;
};

struct call_target {
	uint32_t line;
	uint32_t name;

	uint64_t count;
	uint32_t next;
};

/*
 * Lists are linked by numbers in these sets, and end with 0. Instance 0 is the functions' parent.
 */
struct line_counts {
	struct set instances;
	struct set lines;
	struct set targets;
	struct set names; /* Of ids in `texts`. */
	struct texts texts;
};

/* Returns 0 or -ENOMEM. */
int line_counts_init(struct line_counts *counts, const struct profile_data *data,
		     bool has_discriminators);
void line_counts_deinit(struct line_counts *counts);

static inline struct instance *line_counts_instance(const struct line_counts *counts, uint32_t n)
{
	return (struct instance *)counts->instances.items + n;
}

static inline struct line_count *line_counts_line(const struct line_counts *counts, uint32_t n)
{
	return (struct line_count *)counts->lines.items + n;
}

static inline struct call_target *line_counts_target(const struct line_counts *counts, uint32_t n)
{
	return (struct call_target *)counts->targets.items + n;
}

static inline const char *line_counts_name(const struct line_counts *counts, uint32_t n)
{
	return texts_get(&counts->texts, ((const uint64_t *)counts->names.items)[n]) ?: "";
}
