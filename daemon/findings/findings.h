/*
 * Findings: where a profile's time could be saved, largest first. docs/findings.md lists the rules.
 *
 * The problem. A list of hot functions says where time goes, but not why, or what to try next.
 *
 * The data. Each rule (rules.h) reads one profile through a struct subject, and reports findings: a
 * sentence, its share of the time, and a perfctl command that shows the evidence.
 *
 * The invariants.
 *  - A rule sees only the profile, to which the access rules have been applied. One without stacks
 *    and edges gets only the findings that follow from its totals.
 *  - Every cost is a share of the same total, so that the findings of all rules can be ranked.
 *  - A cost that was not measured is marked as an estimate.
 *
 * Always reporting the worst case of each kind would need no thresholds. But then a healthy
 * program, or one with a few samples, would get advice too.
 */
#pragma once

#include "findings/subject.h"

/* The findings' commands repeat @selection. Returns 0 or -ENOMEM. */
int findings_init(struct findings *findings, struct profile *profile,
		  const struct selection *selection);
void findings_deinit(struct findings *findings);
