/* Finds a container's id in the cgroup paths of Docker, containerd, CRI-O and podman. */
#pragma once

#define CONTAINER_ID_SIZE sizeof("0123456789ab")

/* Spells the short id of the innermost container in @id and returns that, or returns NULL. */
const char *container_of_cgroup(const char *cgroup, char id[CONTAINER_ID_SIZE]);
