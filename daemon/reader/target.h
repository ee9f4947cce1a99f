/* How a reader opens another process's files: under that process's root, and only regular ones. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "util.h"

struct target {
	pid_t pid;		  /* A thread to look through, or 0 if all have exited. */
	pid_t parent;		  /* Or 0. */
	uint32_t mount_namespace; /* Or 0 if it is unknown, as in a replay. */
	uid_t uid;		  /* Effective. */
};

#define TARGET_HOST ((struct target){ .pid = 1 })

/* open(2) of /proc/@pid/@name. Like the rest, it returns a descriptor or a negative errno. */
int proc_open(pid_t pid, const char *name, int flags);

/* The target's root. After its exit, that of a process that shares its mount namespace. */
int target_open_root(const struct target *target);

/* Whether it is in the mount namespace of process 1, as far as is known. */
bool target_is_on_host(const struct target *target);

/* An O_PATH descriptor, which has no effect on a device or FIFO. Symlinks stay below @root. */
int path_open_below(int root, const char *path, bool follow_symlinks, struct stat *ret);

/* Where @fd lies now, with links resolved. Returns false if the kernel does not say. */
bool path_of_fd(int fd, char ret[PATH_MAX]);

/* Opens for reading what @path_fd stands for. The caller has seen that it is a regular file. */
int path_reopen(int path_fd);
