/* What `export` and `record` share: the options that describe a file, and writing it to -o. */
#pragma once

#include "perfctl/export/exporter.h"
#include "perfctl/selection.h"

/* clang-format off */
#define ALL_USERS_OPTION { "all-users", NULL, "Take every user's samples (root only)", 0 }

#define ESTIMATE_MISSES_OPTION \
	{ "estimate-misses", NULL, \
	  "Give BOLT estimates of mispredictions, for its -cmov-conversion", 0 }

#define DELIVERY_OPTIONS \
	{ "output", "FILE", "Where to write it; - is standard output", 'o' }, \
	{ "format", "FORMAT", FORMAT_NAMES, 'f' }, \
	{ "binary", "PATH", "The program or library that the profile is for", 'b' }, \
	{ "tool", "PATH", "For --format clang: the llvm-profgen to run", 0 }, \
	{ "gcc-version", "N", "For --format gcc: the major version of the GCC that will read " \
	  "the profile (default: the one that built the binary)", 0 }, \
	ESTIMATE_MISSES_OPTION, \
	ALL_USERS_OPTION
/* clang-format on */

/* These report a failure, and return an exit status. */

/* Like selection_init(), with --all-users. */
int delivery_select(struct invocation *invocation, struct selection *selection,
		    int n_pid_arguments);

/* Reads the options into @exporter, and checks the output, the binary and the converter. */
int delivery_prepare(struct invocation *invocation, struct exporter *exporter);

/*
 * Refuses an @output that is the file of @image, which need not be open, or of --from or
 * --base-from.
 */
int delivery_refuse_overwrite(const struct invocation *invocation, const char *output,
			      const struct image *image);

/* Prints the exporter's caveat, once. */
void delivery_print_caveat(struct exporter *exporter);

/*
 * Does exporter_fetch() and exporter_focus(). Without samples, lists the binaries that have some.
 */
int delivery_gather(struct invocation *invocation, struct exporter *exporter,
		    const struct call *selection);

/* If @selection has a range, says how much of it has been gathered. */
void delivery_print_range(const struct selection *selection, const struct exporter *exporter);

/* Writes what has been gathered to -o, and says what to do with it. */
int delivery_write(struct invocation *invocation, struct exporter *exporter);
