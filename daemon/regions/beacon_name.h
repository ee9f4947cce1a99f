/* Parses the names of libperfd's beacons, which are untrusted. See lib/regions/beacon.h. */
#pragma once

#include "regions/beacon.h"
#include "util.h"

/* The shortest item takes two characters, and may stand for a run of zeros. */
#define BEACON_MAX_WORDS (BEACON_NAME_SIZE / 2 * BEACON_MAX_ZEROS)

struct beacon_name {
	uint64_t id;
	const char *text; /* The TEXT of a "perfd-totals:" name; NULL for "perfd-regions:". */
	uint64_t first_word;
};

/* Returns whether the mapping at @path is a beacon. */
bool beacon_name_parse(const char *path, struct beacon_name *ret);

/* Decodes `text` up to its end or its first malformed item, and returns the number of words. */
size_t beacon_name_words(const struct beacon_name *name, uint64_t ret[BEACON_MAX_WORDS]);
