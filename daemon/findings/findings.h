/*
 * Findings: where a profile's time could be saved, largest first. docs/findings.md lists the rules.
 * A profile without stacks and edges gets only those that follow from its totals.
 */
#pragma once

#include "profile/profile.h"
#include "query/selection.h"

struct finding {
	const char *kind;
	bool estimate;
	double cost_share; /* Of the profile's time: what it costs, or what could be gained. */
	uint64_t location; /* Of the instruction to look at, or 0. */
	char *text;
	char *command;
	char *next_step; /* Ends with `command`. */
};

struct findings {
	struct finding *items;
	size_t n;
	size_t capacity;
};

/* The commands ask about @selection. Returns 0 or -ENOMEM. */
int findings_init(struct findings *findings, struct profile *profile,
		  const struct selection *selection);
void findings_deinit(struct findings *findings);
