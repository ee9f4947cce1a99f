/* The configuration file, and the options that override it. */
#pragma once

#include "cap.h"
#include "source/source.h"

#define SETTINGS_DEFAULT_PATH "/etc/perfd/perfd.conf"

struct settings {
	struct source_settings source;
	int log_level;
	uint64_t limits[N_CAPS];
};

/* The command line. Each is NULL where it was not given. */
struct options {
	const char *socket;
	const char *config;
	const char *replay;
	const char *frequency;
	const char *source;
	bool check_config;
};

/* Returns 1 to go on, 0 after --help or --version, or -EINVAL after logging what is wrong. */
int options_parse(int argc, char **argv, struct options *ret);

/* Reads the file that @options names, if any, under @options. Logs what is wrong, and where. */
int settings_load(const struct options *options, struct settings *ret);

const char *source_kind_name(enum source_kind kind);
