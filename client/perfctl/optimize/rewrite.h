/*
 * Has BOLT write a faster copy of a binary, for `perfctl optimize`.
 *
 * optimize.c gets a profile from a recording or from history, this module runs llvm-bolt on it, and
 * compare.h times the result. The input is never changed, and the copy is renamed into place whole.
 * Nothing here prints.
 *
 * Running BOLT again on its own output was rejected, since BOLT refuses that. Each copy is written
 * with -enable-bat instead, so that its profile can be translated and applied to the original.
 */
#pragma once

#include "perfctl/export/exporter.h"

#define REWRITE_OPTIONS_MAX 32

struct rewrite {
	/* The caller may set these. */
	const char *options[REWRITE_OPTIONS_MAX + 1]; /* For llvm-bolt. They end with NULL. */
	const char *original_path;

	char *bolt;
	struct image original; /* Open only if BOLT wrote the binary that is profiled. */
	bool lost_debug_info;
};

void rewrite_deinit(struct rewrite *rewrite);

/* These return 0 or a negative errno, which exporter_error() explains. */

/* Checks that there is a BOLT, and that it can work with the exporter's binary. */
int rewrite_prepare(struct rewrite *rewrite, struct exporter *exporter);

/* Checks that @path is new or a regular file, in a folder that can be written. */
int rewrite_check_output(const char *path);

/* Writes the copy to @path, from the profile that @exporter has gathered. */
int rewrite_run(struct rewrite *rewrite, struct exporter *exporter, const char *path);
