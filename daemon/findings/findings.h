/*
 * Findings: where a profile's time could be saved, largest first. docs/findings.md lists the rules.
 * A profile without stacks and edges gets only those that follow from its totals.
 */
#pragma once

#include "findings/subject.h"

/* The commands ask about @selection. Returns 0 or -ENOMEM. */
int findings_init(struct findings *findings, struct profile *profile,
		  const struct selection *selection);
void findings_deinit(struct findings *findings);
