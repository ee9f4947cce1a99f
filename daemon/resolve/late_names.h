/*
 * Names code that was counted before its perf map came, as when a JVM writes one on request.
 *
 * Sealed blocks never change. So a worker finds which of a run's locations have no name, the maps
 * are asked about those, and the answers join the store as a block of names alone.
 */
#pragma once

#include "store/store.h"
#include "symbols/jit/process_maps.h"

/*
 * Starts on what @run of @process has had counted in @store since @since_ms. @done is called once,
 * unless this fails with -ENOMEM, and @process must live until then.
 */
int late_names_start(struct store *store, struct process *process, struct run *run,
		     int64_t since_ms, void (*done)(struct process *process));

/* Takes back the names that @run has had from the added map with the id @tag. */
int late_names_revoke(struct store *store, const struct run *run, uint64_t tag);
