/* Finds and runs other programs, such as llvm-profgen and llvm-bolt. */
#pragma once

#include "perfctl/problem.h"

/* The file that a shell would run for @name, to be freed; or NULL. */
char *tool_find(const char *name);

/*
 * Distributions install LLVM's tools as NAME-VERSION. Returns the newest such name on the PATH, or
 * else a copy of @name, to be freed. NULL for want of memory.
 */
char *tool_newest_llvm(const char *name);

/*
 * The name by which to run one of LLVM's tools, to be freed: @chosen (from --tool) unless that is
 * NULL, else the one of @version if it is installed, else the newest. If there is none it returns
 * NULL, and @problem suggests Debian's @package.
 */
char *tool_find_llvm(const char *name, const char *package, int version, const char *chosen,
		     struct problem *problem);

/*
 * Runs @arguments, which end with NULL, and waits. Returns 0, -EINTR after Ctrl-C, or another errno
 * with the program's error message in @problem. Its other output is discarded.
 */
int tool_run(const char *const *arguments, struct problem *problem);
