/* The counts of one function or module by address, for a client that has its instructions. */
#pragma once

#include "query/branches.h"

/* A count of one address, or of the straight run from it to `end`. */
struct code_count {
	uint64_t address;
	uint64_t end;
	uint64_t count;
};

struct code_counts {
	struct code_count *items; /* By address. */
	size_t n;
	size_t capacity;
};

struct code_view {
	struct branch_list list; /* Of the branches that leave from it. */
	const struct object *object;
	uint64_t location; /* Of its start. */
	uint64_t size;
	uint32_t label; /* 0 for a whole module. */

	struct code_counts samples;
	struct code_counts ranges;
	struct code_counts not_taken;
};

struct code_wanted {
	const char *function; /* Either may be NULL. */
	const char *module;
	uint64_t offset; /* Of its start in its file, to tell two of one name apart; or 0. */
	bool with_kernel;
};

/* If @wanted matches several places, it takes the busiest. Returns 0, -ENOENT or -ENOMEM. */
int code_view_init(struct code_view *view, struct profile *profile,
		   const struct code_wanted *wanted);
void code_view_deinit(struct code_view *view);

/* The address of a location that lies in the view's code, or in a copy of it. */
uint64_t code_view_address(const struct code_view *view, uint64_t location);

bool code_view_is_of(const struct code_view *view, uint64_t location);
