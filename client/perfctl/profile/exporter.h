/* The way from perfd's profiles to a file, which `export` and `record` share. */
#pragma once

#include "perfctl/formats/format.h"

/* clang-format off */
#define EXPORTER_OPTIONS \
	{ "binary", "PATH", "The program or library that the profile is for", 'b' }, \
	{ "format", "FORMAT", FORMAT_NAMES, 'f' }, \
	{ "output", "FILE", "Where to write it; - is standard output", 'o' }, \
	{ "uid", "USER", "This user's samples, not your own (root only)", 0 }, \
	{ "all-users", NULL, "Everyone's samples (root only)", 0 }
/* clang-format on */

struct exporter {
	struct invocation *invocation;
	const struct format *format;
	const char *output;
	char uid[UID_TEXT_SIZE];
	struct catalog catalog;
	struct profile_data data;
};

/* All of these report a failure, and return an exit status. Deinitialize @exporter either way. */

/* Reads the options that say whose profiles are meant. */
int exporter_init(struct exporter *exporter, struct invocation *invocation);
void exporter_deinit(struct exporter *exporter);

/* Reads the other options, and checks all that can be checked before there is a profile. */
int exporter_prepare(struct exporter *exporter);

/* Refuses an output that is the file of @image, which need not be open. */
int exporter_check_spared(const struct exporter *exporter, const struct image *image);

int exporter_open_binary(struct exporter *exporter, const char *path);

/* Writes the file from the catalog, which has been loaded. */
int exporter_write(struct exporter *exporter);

/* Says that there is nothing to write, and what the catalog has instead. */
int exporter_fail_empty(const struct exporter *exporter);
