/* Chooses the binary that a profile is for when --binary is not given, and finds its file. */
#pragma once

#include "perfctl/formats/format.h"

/*
 * Where else to look for a binary. A profile has the path that the process saw, which is wrong here
 * if it ran under chroot or in a container. A file found this way must pass object_is_image().
 */
struct leads {
	/* The program that was run, or of the first pid. It need not be open. */
	struct image program;
	struct texts paths; /* Files, and folders that may have been a process's root. */
};

void leads_deinit(struct leads *leads);

/* Past LEADS_MAX paths, or without memory, these do nothing. */
void leads_add_path(struct leads *leads, const char *path);
void leads_add_process(struct leads *leads, pid_t pid);

/* @pids has commas between them, or is NULL. The first one's executable becomes `program`. */
void leads_add_processes(struct leads *leads, const char *pids);

/*
 * Opens the data's `image`. That is the program of @leads, unless another has DOMINANCE times its
 * samples; or a library has, and suits @format no worse. Returns 0, -ENODATA if no file has
 * samples, or another errno with the data's `problem` set.
 */
int choose_binary(struct profile_data *data, const struct format *format, struct leads *leads);

/* Whether @path is a program whose work is to start others, such as a shell. */
bool is_launcher(const char *path);

/* Whether @path is the C or C++ library, or the like, which few people build themselves. */
bool is_runtime_library(const char *path);
