/* Which container a cgroup belongs to, from the paths that Docker, containerd, CRI-O and podman
 * make. */
#pragma once

#define CONTAINER_ID_SIZE sizeof("0123456789ab")

/* Spells the short id of the innermost container in @id and returns that, or returns NULL. */
const char *container_of_cgroup(const char *cgroup, char id[CONTAINER_ID_SIZE]);
