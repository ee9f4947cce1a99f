#include "symbols/jit/perf_map.h"

/* Layers this large merge only at PERF_MAP_LAYERS, as a merge briefly doubles their memory. */
#define LARGE_LAYER_SYMBOLS 32768

void perf_map_deinit(struct perf_map *map)
{
	while (map->n_layers > 0)
		symbol_table_unref(map->layers[--map->n_layers]);
}

static int merge_with_next(struct perf_map *map, size_t index)
{
	struct symbol_table **pair = &map->layers[index], *merged;
	int r = symbol_table_merge(pair[0], pair[1], &merged);

	if (r < 0)
		return r;
	symbol_table_unref(EXCHANGE(pair[0], merged));
	symbol_table_unref(pair[1]);
	memmove(&pair[1], &pair[2], (--map->n_layers - index - 1) * sizeof(*pair));
	return 0;
}

static size_t pair_size(const struct perf_map *map, size_t index)
{
	return map->layers[index]->n_symbols + map->layers[index + 1]->n_symbols;
}

static size_t smallest_pair(const struct perf_map *map)
{
	size_t best = 0;

	for (size_t i = 1; i + 1 < map->n_layers; i++)
		if (pair_size(map, i) < pair_size(map, best))
			best = i;
	return best;
}

static bool top_pair_is_due(const struct perf_map *map)
{
	size_t n = map->n_layers;

	return n >= 2 && map->layers[n - 2]->n_symbols < LARGE_LAYER_SYMBOLS &&
	       map->layers[n - 2]->n_symbols <= 2 * map->layers[n - 1]->n_symbols;
}

int perf_map_add(struct perf_map *map, struct symbol_table *table, bool newest)
{
	if (table->n_symbols == 0)
		return 0;
	if (map->n_layers == PERF_MAP_LAYERS && merge_with_next(map, smallest_pair(map)) < 0)
		return -ENOMEM;

	if (!newest)
		memmove(&map->layers[1], &map->layers[0], map->n_layers * sizeof(table));
	map->layers[newest ? map->n_layers : 0] = symbol_table_ref(table);
	map->n_layers++;

	while (top_pair_is_due(map) && merge_with_next(map, map->n_layers - 2) == 0)
		continue;
	return 0;
}

struct perf_map perf_map_copy(const struct perf_map *map)
{
	for (size_t i = 0; i < map->n_layers; i++)
		symbol_table_ref(map->layers[i]);
	return *map;
}

struct symbol perf_map_lookup(const struct perf_map *map, uint64_t address, struct extent *extent)
{
	struct symbol symbol = {};

	for (size_t i = map->n_layers; i > 0 && symbol.size == 0; i--)
		symbol = symbol_table_find(map->layers[i - 1], address, extent);
	return symbol;
}

bool perf_map_overlaps(const struct perf_map *map, uint64_t start, uint64_t end)
{
	for (size_t i = 0; i < map->n_layers; i++)
		if (symbol_table_overlaps(map->layers[i], start, end))
			return true;
	return false;
}

int perf_map_prune(struct perf_map *map, symbol_filter_fn keeps, const void *context,
		   struct perf_map *traces)
{
	for (size_t i = 0; i < map->n_layers; i++) {
		CLEANUP(symbol_table_unrefp) struct symbol_table *kept = NULL, *dropped = NULL;
		int r = symbol_table_split(map->layers[i], keeps, context, &kept, &dropped)
				?: perf_map_add(traces, dropped, true);

		if (r < 0)
			return r;
		kept = EXCHANGE(map->layers[i], kept);
	}
	return 0;
}

size_t perf_map_n_entries(const struct perf_map *map)
{
	size_t n = 0;

	for (size_t i = 0; i < map->n_layers; i++)
		n += map->layers[i]->n_symbols;
	return n;
}
