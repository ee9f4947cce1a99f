/*
 * The file that -o names. It is written as a shell's `>` would: in place, so it keeps its owner,
 * mode and links, and the kernel's rules on who may write it hold. A name for an open descriptor,
 * such as "-" or /dev/fd/3, is written where that descriptor stands.
 *
 * Unlike `>`, a regular file stays as it was until all of the new content is ready, and is put back
 * if that does not fit. Pipes, devices and descriptors are written as the content comes.
 */
#pragma once

#include "util.h"

struct output_file {
	FILE *file; /* For the caller to write to. It has a descriptor. */
	char *path; /* If not NULL, `file` is in memory, and is copied here by the commit. */
};

/* These return 0 or a negative errno. */
int output_file_open(struct output_file *output, const char *path);
int output_file_commit(struct output_file *output);

/* Checks that @path can be written. It creates nothing, and does not open a pipe. */
int output_file_check(const char *path);

/* Discards whatever has not been committed. */
void output_file_deinit(struct output_file *output);

/* Whether both paths exist and lead to one file. */
bool is_same_file(const char *a, const char *b);
