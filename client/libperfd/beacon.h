/* Makes the beacons that regions/beacon.h describes. */
#pragma once

#include "regions/beacon.h"

/* Returns IMAGE_MAX_BYTES of shared memory with a beacon, or MAP_FAILED. */
void *perfd_beacon_share(uint64_t id);

/*
 * Writes the beacon name that holds @words from index @start on. Returns the first index that did
 * not fit.
 */
size_t perfd_beacon_spell(char name[BEACON_NAME_SIZE], uint64_t id, const uint64_t *words,
			  size_t start, size_t n_words);

/* Sends a merged @image as the names of short-lived beacons. */
void perfd_beacon_send(uint64_t id, const void *image, size_t size);
