/* Reads the names of libperfd's beacons, which libperfd/beacon.h describes. They are untrusted. */
#pragma once

#include "regions/beacon.h"
#include "util.h"

/* The shortest item takes two characters, and may stand for a run of zeros. */
#define BEACON_MAX_WORDS (BEACON_NAME_SIZE / 2 * BEACON_MAX_ZEROS)

struct beacon_name {
	uint64_t id;
	const char *text; /* In the path; or NULL for the beacon of an image's memory. */
	uint64_t first_word;
};

/* Returns whether the mapping at @path is a beacon. */
bool beacon_name_parse(const char *path, struct beacon_name *ret);

/* Returns how many words the text spells before it ends, or stops making sense. */
size_t beacon_name_words(const struct beacon_name *name, uint64_t ret[BEACON_MAX_WORDS]);
