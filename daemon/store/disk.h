/*
 * Keeps the database in step with a catalog, by work in LANE_DISK. Whatever goes wrong here,
 * sampling goes on: blocks then stay in memory, under the cap on history_bytes.
 */
#pragma once

#include "base/workers.h"
#include "store/catalog.h"

struct disk;

/* Starts to load what @folder holds into @catalog. @changed is called after each piece of work. */
int disk_new(const char *folder, struct catalog *catalog, struct workers *workers,
	     void (*changed)(void *context), void *context, struct disk **ret);

/* Call it while it is not busy. */
void disk_free(struct disk *disk);

/* Starts to write the catalog's changes. With @always, it writes even if only the spans changed. */
void disk_sync(struct disk *disk, bool always);

/* Stops all writing for good, after a snapshot has met damage or a block from a later release. */
void disk_give_up(struct disk *disk, int error);

bool disk_is_busy(const struct disk *disk);

/* Whether the stored blocks are in the catalog. If not, that is under way or has failed. */
bool disk_is_loaded(const struct disk *disk);

/* Whether its last write worked, so that blocks on it can be changed. */
bool disk_is_writable(const struct disk *disk);

/* The path of the database. */
const char *disk_path(const struct disk *disk);

/* Why nothing is being written, and what to do about it; or NULL. */
const char *disk_problem(const struct disk *disk);
