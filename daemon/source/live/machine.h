/*
 * What a program has to know of an x86-64 machine in order to check a page before it reads it.
 *
 * On failure @ret_why is a static sentence that gives the cause and the remedy.
 */
#pragma once

#include "util.h"
#include "x86/calibration.h"

/* Fills in all of @settings but the window's length. */
int machine_examine(struct machine_settings *settings, const char **ret_why);

/*
 * Has a loaded program's calibrate() find the page tables, and prove it by finding a word of ours
 * through them. @found is that program's variable.
 */
int machine_calibrate(int program_fd, const struct calibration *found, const char **ret_why);

static inline int refuse(int error, const char *why, const char **ret_why)
{
	*ret_why = why;
	return error;
}
