/* A file that appears whole or not at all. A pipe, a device or "-" is written as it comes. */
#pragma once

#include <signal.h>

#include "util.h"

struct output_file {
	FILE *file;
	char *path;
	char *temporary_path; /* NULL if there is none to clean up. */
	sigset_t old_mask;    /* Signals that would leave that file behind wait until it is gone. */
	bool holds_signals;
};

/* These return 0 or a negative errno. */
int output_file_open(struct output_file *output, const char *path);
int output_file_commit(struct output_file *output);

/* Whether output_file_open() would work, without a trace: a pipe's reader sees nothing. */
int output_file_check(const char *path);

/* Discards whatever has not been committed. */
void output_file_deinit(struct output_file *output);
