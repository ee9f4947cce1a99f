/* The fields that several routes' replies share. docs/api.md describes each. */
#pragma once

#include "api/request.h"
#include "query/branches.h"

/* `samples`, `kernel_samples` and `cpu_ns`. @measured is a set of enum measured. */
void reply_samples(struct reply *reply, const struct counts *counts, unsigned int measured);

/* An object of branch statistics. */
void reply_branches(struct reply *reply, const char *key, const struct counts *counts,
		    unsigned int measured);

/* `time_ms`, the range that @query has covered, and `partial`. Call it after the merge. */
void reply_coverage(struct reply *reply, const struct query *query);

/* For a view of code: the `pid` that it is about, if that is one; its range, and `partial`. */
void reply_subject(struct request *request);

/* The same of @side, which may be the base of the request that @reply answers. */
void reply_subject_of(struct reply *reply, const struct request *side);

/* `hint`: what to do about unnamed code and stacks that stop short. */
void reply_hint(struct reply *reply, struct profile *profile);

/* `name`, `module`, `jit`, `kernel` and `offset`. */
void reply_label(struct reply *reply, const struct label *label);

/* `caller`, `caller_module`, `callee` and `callee_module`. */
void reply_call_ends(struct reply *reply, const struct label *caller, const struct label *callee);

/* One item of a list of branches, with the addresses @from and @to. */
void reply_branch(struct request *request, struct labels *labels, const struct branch_total *branch,
		  uint64_t from, uint64_t to);
