/*
 * Times a command with two versions of a binary, in turns.
 *
 * Each run gets a mount namespace in which the version lies at the binary's own path. So the
 * command need not change, whether it starts the binary itself, through a script, or loads it as a
 * library.
 */
#pragma once

#include "perfctl/problem.h"

#define COMPARE_ROUNDS_MIN 3
#define COMPARE_ROUNDS_MAX 1000

/* How many times as fast the new version is: a geometric mean, and its 95% confidence interval. */
struct ratio {
	double mean;
	double low;
	double high;
};

struct comparison {
	/* The caller sets these. */
	char **arguments;
	const char *binary;
	bool is_run_directly; /* The command's program is that binary. */
	int exit_status;      /* Of the run that was recorded, as a shell gives it. */

	bool uses_mounts;
	unsigned int n_rounds;
	double wall_logs[COMPARE_ROUNDS_MAX]; /* The logarithm of each round's ratio, old to new. */
	double cpu_logs[COMPARE_ROUNDS_MAX];
	double old_wall_ns; /* These two are totals. */
	double new_wall_ns;
};

/* These return 0, or a negative errno with @problem set. */

/* Tries a mount namespace. Without one, the command must start with the binary itself. */
int comparison_prepare(struct comparison *comparison, struct problem *problem);

/*
 * Runs the command once with each version. Its output is discarded, and it gets stdin only if that
 * is a file.
 */
int comparison_add_round(struct comparison *comparison, const char *new_version,
			 struct problem *problem);

/* From the logarithms of @n ratios, of which there must be at least two. */
struct ratio ratio_from_logs(const double *logs, size_t n);
