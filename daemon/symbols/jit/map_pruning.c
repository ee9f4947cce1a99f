#include "symbols/jit/map_pruning.h"

#define ENTRIES_WORTH_PRUNING 8192

static bool is_executable(const struct symbol *symbol, const void *space)
{
	return address_space_overlaps(space, symbol->start, symbol_end(symbol));
}

static bool is_due(const struct map_source *source)
{
	return source->origin == MAP_FROM_FILE && source->file.state == MAP_IN_USE &&
	       !source->keeps_all &&
	       perf_map_n_entries(&source->map) >= 2 * source->n_kept + ENTRIES_WORTH_PRUNING;
}

void process_maps_prune(struct process_maps *maps)
{
	struct map_source *source;

	if (!maps || maps->process->stale || !maps->process->space)
		return;
	DL_FOREACH (maps->sources, source)
		if (is_due(source) && perf_map_prune(&source->map, is_executable,
						     maps->process->space, &source->pruned) == 0)
			source->n_kept = perf_map_n_entries(&source->map);
}

void process_maps_take_mapping(struct process_maps *maps, const struct mapping *mapping)
{
	struct map_source *source;

	if (!maps)
		return;
	DL_FOREACH (maps->sources, source) {
		if (!perf_map_overlaps(&source->pruned, mapping->start, mapping->end))
			continue;
		perf_map_deinit(&source->pruned);
		source->keeps_all = source->read_again = true;
	}
}
