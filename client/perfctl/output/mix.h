/* The branch types of the API, and the few classes that tables and bars sum them into. */
#pragma once

#include "perfctl/field.h"

enum mix_class {
	MIX_COND,
	MIX_JUMP,
	MIX_CALL,
	MIX_IND,
	MIX_RET,
	MIX_OTHER,
	N_MIX_CLASSES,
};

struct mix_type {
	const char *name;
	const char *meaning;
	enum mix_class class;
};

/* In the order that perf prints them. Ends with a NULL name. */
extern const struct mix_type mix_types[];

/* These take an object of branch statistics. Percentages are of its typed branches. */
bool mix_is_measured(json_object *branches); /* False under the samples source. */
double mix_typed(json_object *branches);
double mix_type_count(json_object *branches, const struct mix_type *type);
double mix_class_count(json_object *branches, enum mix_class class);

/* Divides @width cells among the classes. All are 0 if no branch is typed. */
void mix_divide(json_object *branches, int width, int ret_cells[N_MIX_CLASSES]);

/* Prints the "Branch Statistics" block of `perf report`. */
void mix_print_perf(FILE *file, json_object *branches);
