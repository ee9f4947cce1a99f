/*
 * V8 also lists its bytecode in its perf map, at ever new addresses where nothing can run. So a
 * large map gives up the entries that lie outside executable memory. Should such memory become
 * executable after all, the file is read again before its samples are named, and then kept whole.
 */
#pragma once

#include "symbols/jit/process_maps.h"

/* Call it at the end of a batch, when the process's mappings are as recent as its entries. */
void process_maps_prune(struct process_maps *maps);

/* If @mapping covers pruned entries, has their file read again. */
void process_maps_take_mapping(struct process_maps *maps, const struct mapping *mapping);
