/* Which Kubernetes pod a cgroup belongs to, from the paths that the kubelet makes. */
#pragma once

#include "util.h"

#define POD_UID_SIZE sizeof("01234567-89ab-cdef-0123-456789abcdef")

/* Spells the uid of the innermost pod in @uid and returns that, or returns NULL. */
const char *pod_of_cgroup(const char *cgroup, char uid[POD_UID_SIZE]);
