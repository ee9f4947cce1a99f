/*
 * Loads the interpreter into the kernel. Only the sampler uses this; it owns the rings and events.
 *
 * Elsewhere than on x86-64 there is no interpreter, and software_program_load() says so.
 */
#pragma once

#include "source/settings.h"

struct bpf_object;

/*
 * Loads and calibrates the program for cpu-clock events, and returns its descriptor. @share is
 * called between opening and loading its object, to give it the daemon's maps. On failure
 * @ret_why is a static sentence that gives the cause and the remedy.
 */
int software_program_load(const struct source_settings *wanted,
			  int (*share)(struct bpf_object *object, void *context), void *context,
			  const char **ret_why);
