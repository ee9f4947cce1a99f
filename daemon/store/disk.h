/*
 * Keeps the state folder in step with a catalog, from the disk's lane. Whatever goes wrong here,
 * sampling goes on: blocks then stay in memory, under that cap.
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

/* Starts to write what the catalog has and the disk lacks. With @always, even if that is nothing.
 */
void disk_sync(struct disk *disk, bool always);

/* Stops all writing for good, as a reader has found damage or a block from a later release. */
void disk_give_up(struct disk *disk, int error);

bool disk_is_busy(const struct disk *disk);

/* Whether the catalog has what earlier runs left. If not, it is busy loading that, or has failed.
 */
bool disk_is_loaded(const struct disk *disk);

/* Whether its last write worked, so that blocks on it can be changed. */
bool disk_is_writable(const struct disk *disk);

/* Of the database. */
const char *disk_path(const struct disk *disk);

/* Why nothing is being written, and what to do about it; or NULL. */
const char *disk_problem(const struct disk *disk);
