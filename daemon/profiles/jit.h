/*
 * Samples in JIT code, on their way into a store. A JIT's addresses mean nothing outside its
 * process, so they are kept by function, and wait here until the perf maps have been read.
 */
#pragma once

#include "profiles/store.h"
#include "symbols/jit/process_maps.h"

struct jit_queue {
	struct profile_store *store;
	struct map_context *maps;

	/*
	 * For a recording. It has the maps read itself, and keeps unnamed samples until their
	 * process ends, since a JVM writes its map only then.
	 */
	bool is_patient;

	struct jit_process *processes;
	size_t n_samples;
};

/* Counts whatever is still waiting, as unnamed. */
void jit_queue_flush(struct jit_queue *queue);

void jit_queue_add(struct jit_queue *queue, struct process *process, const struct sample *sample);

/* Call it after always-on sampling has asked for this batch's maps. */
void jit_queue_end_batch(struct jit_queue *queue, uint64_t time_ns);

void jit_queue_take_news(struct jit_queue *queue, struct process *process, struct map_news news);

/* Has the maps of all its processes read once more. */
void jit_queue_refresh(struct jit_queue *queue);
bool jit_queue_is_reading(const struct jit_queue *queue);
