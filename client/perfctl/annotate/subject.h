/* Gathers what an annotation is made of: perfd's counts, and the very code that they are of. */
#pragma once

#include "perfctl/annotate/annotation.h"
#include "perfctl/function.h"
#include "perfctl/selection.h"

struct subject {
	struct annotation_input input;

	struct invocation *invocation;
	const struct selection *selection;
	bool is_replay; /* Its pids are not this machine's. */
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
 * The source line of a finding's @place, if that very file can be found; it lasts until the next
 * call. This takes a subject that has only its `invocation` and `selection`, and reports nothing.
 */
struct source_line subject_find_line(struct subject *subject, json_object *place);
