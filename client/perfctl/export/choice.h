/* Which binary a profile is for when the user has not said, and where that file really is. */
#pragma once

#include "perfctl/formats/format.h"

/*
 * A profile has each file's path as its process saw it, which under chroot or in a container leads
 * nowhere from here. These are other places to look. Whatever is found must be the very build.
 */
struct leads {
	struct image program; /* The one that was run or named. It need not be open. */
	struct texts paths;   /* Files, and folders that may have been a process's root. */
};

void leads_deinit(struct leads *leads);

/* Past a limit, or without memory, these do nothing. */
void leads_add_path(struct leads *leads, const char *path);
void leads_add_process(struct leads *leads, pid_t pid);

/* @pids has commas between them, or is NULL. The first one's executable becomes `program`. */
void leads_add_processes(struct leads *leads, const char *pids);

/*
 * Opens the data's `image`: the program of @leads, unless that only started a much busier one, or
 * spent its time in a library that suits @format as well. Returns 0, -ENODATA if no file has
 * samples, or another errno with the data's `problem` set.
 */
int choose_binary(struct profile_data *data, const struct format *format, struct leads *leads);

/* Whether @path is a program whose work is to start others, such as a shell. */
bool is_launcher(const char *path);

/* Whether @path is the C or C++ library, or the like, which few people build themselves. */
bool is_runtime_library(const char *path);
