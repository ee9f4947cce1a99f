/*
 * Loads the interpreter into the kernel. Only the sampler uses this; it owns the rings and events.
 *
 * Elsewhere than on x86-64 there is no interpreter, and software_program_new() says so.
 */
#pragma once

#include "util.h"

struct bpf_object;
struct software_program;

/*
 * Calibrates and loads the program. @share is called between opening and loading its object, to
 * give it the maps of bpf/sample.h. On failure @ret_why is a static sentence that gives the cause
 * and the remedy.
 */
int software_program_new(unsigned int window_instructions,
			 int (*share)(struct bpf_object *object, void *context), void *context,
			 struct software_program **ret, const char **ret_why);
void software_program_free(struct software_program *program);

/* The BPF_PROG_TYPE_PERF_EVENT program to attach to cpu-clock events. */
int software_program_fd(const struct software_program *program);

/* The key in `status` for a record's `window_end`, or NULL past the last reason. */
const char *window_end_name(unsigned int end);
