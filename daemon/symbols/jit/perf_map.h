/*
 * The entries of one perf map. Each read adds a layer, and a newer layer hides what it overlaps.
 * Layers are merged as they pile up, so hidden entries cost nothing for long, and appending one
 * line to a million does not move the million.
 */
#pragma once

#include "symbols/symbol_table.h"

#define PERF_MAP_LAYERS 12

struct perf_map {
	size_t n_layers;
	struct symbol_table *layers[PERF_MAP_LAYERS]; /* Oldest first. */
};

void perf_map_deinit(struct perf_map *map);

/* Adds @table over the entries that are there, or if not @newest under them. */
int perf_map_add(struct perf_map *map, struct symbol_table *table, bool newest);

/* A map with the same entries, which shares their memory. */
struct perf_map perf_map_copy(const struct perf_map *map);

/* As symbol_table_find(). The name is valid until @map next changes. */
struct symbol perf_map_lookup(const struct perf_map *map, uint64_t address, struct extent *extent);

bool perf_map_overlaps(const struct perf_map *map, uint64_t start, uint64_t end);

/* Drops the entries that @keeps does not, and adds to @traces where they lay. */
int perf_map_prune(struct perf_map *map, symbol_filter_fn keeps, const void *context,
		   struct perf_map *traces);

size_t perf_map_n_entries(const struct perf_map *map);
