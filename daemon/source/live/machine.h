/*
 * What a program has to know of an x86-64 machine in order to check a page before it reads it.
 *
 * On failure @ret_why is a static sentence that gives the cause and the remedy.
 */
#pragma once

#include "util.h"
#include "x86/calibration.h"

struct btf;
struct btf_var_secinfo;

/* Fills in all of @settings but what the configuration sets. */
int machine_examine(struct machine_settings *settings, const char **ret_why);

/*
 * Has a loaded program's calibrate() find the page tables, and prove it by finding a word of ours
 * through them. @found is that program's variable.
 */
int machine_calibrate(int program_fd, const struct calibration *found, const char **ret_why);

/* Where the variable of that @name lies among each CPU's own, or NULL. */
const struct btf_var_secinfo *machine_per_cpu_variable(const struct btf *btf, const char *name);

static inline int refuse(int error, const char *why, const char **ret_why)
{
	*ret_why = why;
	return error;
}
