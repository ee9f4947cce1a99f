/* What an export says once its file is written: how much profile there is, and what to run next. */
#pragma once

#include "perfctl/export/exporter.h"
#include "perfctl/verb.h"

/* How much is known of one binary's branches. */
struct coverage {
	uint64_t n_samples;
	uint64_t n_branches;
	uint64_t n_edges;
	uint64_t n_edges_seen_once;
	uint64_t code_bytes;
	uint64_t covered_bytes;
};

/* Returns 0 or -ENOMEM. */
int coverage_measure(const struct profile_data *data, struct coverage *ret);
void coverage_print(const struct coverage *coverage);
void coverage_add_to(const struct coverage *coverage, json_object *document);

/* Prints the recording header's gaps that matter to the format. */
void summary_print_gaps(const struct exporter *exporter);

/*
 * Prints to stderr, and under --json also a document to stdout. There is no next step unless the
 * output @is_file. Returns an exit status.
 */
int summary_show(struct invocation *invocation, const struct exporter *exporter, const char *path,
		 bool is_file);
