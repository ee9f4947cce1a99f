/* The command line. */
#pragma once

#include "util.h"

#define CONFIG_DEFAULT_PATH "/etc/perfd/perfd.conf"

/* Each text is NULL where it was not given. */
struct options {
	const char *socket;
	const char *config;
	const char *state_dir;
	const char **replays; /* The caller frees this array. */
	size_t n_replays;
	const char **bases; /* This array is part of the allocation of `replays`. */
	size_t n_bases;
	const char *frequency;
	const char *source;
	bool check_config;
	int serve_fd; /* Or 0. */
};

/* Returns 1 to go on, 0 after --help or --version, or -EINVAL after logging what is wrong. */
int options_parse(int argc, char **argv, struct options *ret);
