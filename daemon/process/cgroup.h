/* Turns the cgroup ids that samples carry into paths and systemd units. */
#pragma once

#include "base/hash.h"
#include "util.h"

struct cgroups {
	int mount_fd; /* Of the unified hierarchy, or -1. */
	const char *mount_path;
	struct cgroup *by_id;
};

struct cgroup {
	uint64_t id;
	unsigned int n_refs;
	char *path; /* NULL if the cgroup was gone when it was first seen. */
	char *unit; /* The innermost service or scope in `path`, or NULL. */
	UT_hash_handle hh;
};

void cgroups_init(struct cgroups *cgroups);
void cgroups_deinit(struct cgroups *cgroups);

/* Returns a reference, or NULL without memory. */
struct cgroup *cgroups_get(struct cgroups *cgroups, uint64_t id);
void cgroups_put(struct cgroups *cgroups, struct cgroup *cgroup);
