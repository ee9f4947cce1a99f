/* What perfd has measured in one binary, by file offset. */
#pragma once

#include "perfctl/binary/binary.h"
#include "perfctl/selection.h"

struct site_counts {
	uint64_t offset;
	double samples;
	double taken; /* These three are NAN where the source does not measure them. */
	double not_taken;
	double mispredicted;
	const char *type; /* Of the branch here, or NULL. */
};

struct marked_profile {
	json_object *reply;
	double n_samples; /* Of the whole selection, in user mode. */
	struct site_counts none;
	struct site_counts *sites;
	size_t n_sites;
};

/* Reports a failure, and returns an exit status. Deinitialize @profile either way. */
int marked_profile_load(struct marked_profile *profile, struct invocation *invocation,
			const struct selection *selection, const char *path,
			const struct binary *binary);
void marked_profile_deinit(struct marked_profile *profile);

const struct site_counts *marked_profile_at(const struct marked_profile *profile, uint64_t offset);

void site_counts_add(struct site_counts *sum, const struct site_counts *more);
