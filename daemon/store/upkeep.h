/* Carries out the plans of policy.h, one at a time, in LANE_UPKEEP. */
#pragma once

#include "base/cap.h"
#include "store/ledger.h"
#include "store/policy.h"
#include "store/snapshot.h"

struct upkeep {
	struct work work;

	/* store.c sets these. */
	struct catalog *catalog;
	struct workers *workers;
	struct ledger *ledger; /* May be NULL, as may the disk and its cap. */
	struct disk *disk;
	struct cap *memory_cap;
	struct cap *disk_cap;
	int64_t keep_ms;    /* 0 for ever. */
	size_t merge_bytes; /* What one merge's dictionary and inputs may each take. */
	bool is_stopped;

	bool is_busy;
	int64_t retry_ms; /* After a failure. */
	struct plan plan;
	struct snapshot inputs;

	/* The worker's result. */
	int result;
	size_t n_merged;
	size_t dictionary_bytes;
	struct buffer output;
};

/* Deletes what is due, and starts the next merge. Call it whenever the catalog has changed. */
void upkeep_run(struct upkeep *upkeep);
