/*
 * Labels: a profile's functions as users see them. Code with one name in one module has one label,
 * in whichever builds and processes it lay. Two functions of one name within a file have a label
 * each. A function of which only the bounds are known goes by its module and file offset, and the
 * rest of a module's unnamed code has one label without a name.
 */
#pragma once

#include "profile/profile.h"

struct label {
	const char *name;   /* Or NULL. */
	const char *module; /* Or NULL. */
	bool jit;	    /* A perf map named it, or should have. */
	bool is_kernel;
	bool is_nameless; /* Its `name` only says where it lies, as in "gzip+0x42c0". */
	bool is_mark;	  /* It stands for frames that are missing from a stack. */
	bool is_shared;	  /* Another function of its file has the same name. */
	uint32_t offset;  /* Where it starts in its file, if `is_shared`. */
};

/* What lies at a location. */
struct place {
	uint32_t label;			 /* A number in `labels`. */
	const struct function *function; /* Or NULL. */
};

struct labels {
	struct profile *profile;
	struct label *items; /* Numbered from 1, in the order in which they were asked for. */
	uint32_t n;
	bool failed; /* Memory ran out, and something got the label 0. */

	size_t capacity;
	struct texts modules;
	struct set keys;
	uint32_t *by_function;
	uint32_t *by_object;
	bool *is_shared; /* By function. */
};

/* Returns 0 or -ENOMEM. */
int labels_init(struct labels *labels, struct profile *profile);
void labels_deinit(struct labels *labels);

struct place labels_find(struct labels *labels, uint64_t location);

/* Valid until the next labels_find(). */
static inline const struct label *labels_get(const struct labels *labels, uint32_t number)
{
	return &labels->items[number];
}

/* Whether @label is the function that a user means: "parse" also finds "parse(char const*)". */
bool label_matches(const struct label *label, const char *function, const char *module);
