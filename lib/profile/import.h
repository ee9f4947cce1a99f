/*
 * Brings entries of one table's dictionary into another's, each when it is first needed. So the
 * target gets nothing that its rows do not use, which is what keeps other users' code out of it.
 */
#pragma once

#include "profile/table.h"

#define IMPORTED_TEXTS 61

struct import_rules {
	/* Kernel code becomes one location without a name, and SCOPE_ROOT names are left out. */
	bool hides_kernel;
	/* Clears the address of the kernel's text, which would defeat KASLR. */
	bool hides_kernel_address;
	bool drops_contexts;
};

struct import {
	struct table *target;
	const struct table *source;
	struct import_rules rules;

	/* By the source's number: the target's, or 0 if it has not been needed. */
	uint32_t *objects;
	uint32_t *sites;
	uint32_t *frames;
	uint32_t *edges;

	/* Thousands of series may share a few texts, so the latest are cached. */
	struct imported_text {
		uint32_t source;
		uint32_t target;
	} texts[IMPORTED_TEXTS];
};

/* The caller has filled in the first group of fields. Returns 0 or -ENOMEM. */
int import_init(struct import *import);
void import_deinit(struct import *import);

/* These take a number in the source, and return that in the target; or 0 without memory. */
uint32_t import_text(struct import *import, uint32_t id);
uint32_t import_frame(struct import *import, uint32_t frame);
uint32_t import_edge(struct import *import, uint32_t edge);

/* Adds @series, whose texts are the source's. */
uint32_t import_series(struct import *import, struct series series);

/*
 * Imports the functions and facts of the objects that have been imported. A source without epochs
 * is a block of names, so it does that for any object that the target already has.
 */
void import_functions(struct import *import);

/* Brings all objects of @source, with their functions and facts. Returns 0 or -ENOMEM. */
int import_names(struct table *target, const struct table *source);
