/* The configuration file, and the options that override it. */
#pragma once

#include "base/cap.h"
#include "options.h"
#include "source/source.h"

#define GID_NONE ((gid_t)-1)

struct settings {
	struct source_settings source;
	int log_level;
	unsigned int keep_days; /* 0 in a replay, which keeps all as it is. */
	gid_t admin_gid;	/* Its members see what root sees. GID_NONE if there is none. */
	uint64_t limits[N_CAPS];
};

/* Returns -EINVAL after logging it, if an option's value is wrong. */
int settings_check_options(const struct options *options);

/* Reads the file that @options names, if any, under @options. Logs what is wrong, and where. */
int settings_load(const struct options *options, struct settings *ret);

const char *source_kind_name(enum source_kind kind);
