/* The configuration file, and the options that override it. */
#pragma once

#include "base/cap.h"
#include "options.h"
#include "source/source.h"

#define GID_NONE ((gid_t)-1)

struct settings {
	struct source_settings source;
	int log_level;
	unsigned int keep_days; /* 0 in a replay, whose history never ages. */
	gid_t admin_gid;	/* Its members see what root sees. GID_NONE if there is none. */
	uint64_t limits[N_CAPS];
};

/* Returns -EINVAL after logging it, if an option's value is wrong. */
int settings_check_options(const struct options *options);

/*
 * Starts from the defaults, applies the configuration file, and then @options. Logs what is wrong,
 * with the file's line.
 */
int settings_load(const struct options *options, struct settings *ret);

const char *source_kind_name(enum source_kind kind);
