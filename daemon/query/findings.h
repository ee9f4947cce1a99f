/*
 * What stands out in a profile. Each rule needs enough samples, and a figure past its threshold;
 * docs/perfctl.md lists them. A profile without edges gets only those that need nothing but totals.
 */
#pragma once

#include "profile/profile.h"

struct finding {
	const char *kind;
	bool estimate;
	const char *next_step;
	char *text;
};

struct findings {
	struct finding *items;
	size_t n;
	size_t capacity;
	bool failed;
};

/* Returns 0 or -ENOMEM. */
int findings_init(struct findings *findings, struct profile *profile, unsigned int measured,
		  bool with_kernel);
void findings_deinit(struct findings *findings);
