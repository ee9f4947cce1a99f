/* The stripped files in a profile whose code a debug file would name. */
#pragma once

#include "profile/profile.h"
#include "profile/stripped.h"

struct nameless_file {
	uint32_t fact;		  /* Its FACT_STRIPPED in the profile's table. */
	uint64_t n_samples;	  /* That interrupted its nameless code. */
	uint64_t n_total_samples; /* With such code anywhere on the stack, if @with_totals. */
	const char *refused_path; /* Of a candidate that was refused as its debug file, or NULL. */
	const char *refusal;	  /* Why that was refused. */
};

struct nameless_files {
	struct nameless_file *items; /* Most samples first. */
	size_t n;
};

/* Returns 0 or -ENOMEM. Without @with_totals it looks only at each stack's innermost frame. */
int nameless_files_init(struct nameless_files *files, struct profile *profile, bool with_totals);
void nameless_files_deinit(struct nameless_files *files);

/* Where @file's debug file would be found first. False if it has no build id and no debug link. */
bool stripped_file_debug_path(const struct stripped_file *file, char ret[PATH_MAX]);
