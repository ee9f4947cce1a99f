/* Gathers an annotation's input: perfd's counts for a function, and the code that ran. */
#pragma once

#include "perfctl/annotate/annotation.h"
#include "perfctl/function.h"
#include "perfctl/selection.h"

struct subject {
	struct annotation_input input;

	struct invocation *invocation;
	const struct selection *selection;
	bool is_replay; /* The pids are from a file, so /proc says nothing of them. */
	json_object *processes;
	struct image image;
	struct source_lines lines;
	uint8_t *copy; /* Of JIT code, or of its records in a jitdump. */
};

/* Fills `input`. Reports a failure, and returns an exit status. Deinitialize it either way. */
int subject_init(struct subject *subject, struct invocation *invocation,
		 const struct selection *selection, const struct function_choice *function);
void subject_deinit(struct subject *subject);

/*
 * The source line of a finding's @place, if the build that ran can be found. It lasts until the
 * next call. @subject needs only `invocation` and `selection`, not subject_init(). It prints
 * nothing.
 */
struct source_line subject_find_line(struct subject *subject, json_object *place);
