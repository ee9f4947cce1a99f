/* Finds other programs on the PATH. Results are to be freed. */
#pragma once

/* The file that a shell would run for @name, or NULL. */
char *tool_find(const char *name);

/*
 * Distributions install LLVM's tools with the version in their names. Returns the name of the
 * newest from @oldest_version on, else a copy of @name; or NULL for want of memory.
 */
char *tool_newest_llvm(const char *name, int oldest_version);
