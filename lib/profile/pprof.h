/*
 * Writes pprof's gzipped protocol buffer: samples and CPU time by call stack, each labelled with
 * its `program`, `thread`, `cgroup`, `unit` and `container` where those are known.
 *
 * It shows no address of any process. Each file gets a made-up mapping that starts at its offset 0.
 */
#pragma once

#include "profile/breakdown.h"
#include "profile/recording_file.h"

#define PPROF_LINES_MAX 128

/* One function at a location. Anything that is unknown is NULL or 0. */
struct pprof_line {
	const char *function;
	const char *file;
	uint32_t line;
	uint32_t start_line; /* Of the function. */
};

struct pprof_options {
	struct span range;

	/*
	 * Optional. Gives the functions at @location, from the innermost inlined one outward, and
	 * returns how many. The strings must last until the next call. The outermost function takes
	 * the profile's name for it, if there is one. Locations are asked for in ascending order.
	 */
	size_t (*find_lines)(void *context, uint64_t location,
			     struct pprof_line ret[PPROF_LINES_MAX]);
	void *context;
};

/*
 * Appends a whole file to @out. @breakdown comes from a merge with WITH_STACKS, `weighs_stacks` and
 * project_to_labels(). Returns 0 or -ENOMEM.
 */
int pprof_write(struct breakdown *breakdown, const struct pprof_options *options,
		struct buffer *out);
