#include "symbols/jit/process_maps.h"

#include "symbols/jit/dump_entry.h"

/* So that one process leaves room for the others' maps. */
#define ENTRIES_MAX (4 << 20)

/* An entry with this name says that its range holds no code any more. */
#define RETIRED_NAME "-"

struct process_maps *process_maps_get(struct map_context *context, struct process *process)
{
	if (!process->maps && (process->maps = calloc(1, sizeof(*process->maps)))) {
		process->maps->context = context;
		process->maps->process = process;
	}
	return process->maps;
}

void process_maps_free(struct process_maps *maps)
{
	if (!maps)
		return;
	while (maps->sources)
		process_maps_remove_source(maps, maps->sources);
	free(maps);
}

struct map_source *process_maps_find(const struct process_maps *maps, const char *name, bool added)
{
	struct map_source *source;

	DL_FOREACH (maps->sources, source)
		if ((source->origin == MAP_ADDED) == added && streq(source->file.name, name) &&
		    !(source->dump && source->frozen))
			break;
	return source;
}

struct map_source *process_maps_add_source(struct process_maps *maps, enum map_origin origin,
					   const struct map_file *file)
{
	struct map_source *source;
	size_t n_sources;
	uint64_t id;

	DL_COUNT(maps->sources, source, n_sources);
	if (!cap_allows(&maps->context->processes->caps[CAP_MAPS_PER_PROCESS], n_sources + 1))
		return NULL;

	source = malloc(sizeof(*source));
	if (!source)
		return NULL;
	/* History remembers the ids of removed maps, so none may come again after a restart. */
	id = MAX(maps->context->last_source_id + 1, now_ns(CLOCK_REALTIME));
	maps->context->last_source_id = id;
	*source = (struct map_source){
		.origin = origin,
		.frozen = origin == MAP_ADDED,
		.id = id,
		.file = *file,
	};
	DL_APPEND(maps->sources, source);
	return source;
}

void process_maps_remove_source(struct process_maps *maps, struct map_source *source)
{
	DL_DELETE(maps->sources, source);
	map_source_clear(source);
	code_unref(source->dump);
	free(source);
}

int process_maps_load(struct process_maps *maps, struct perf_map *map, int fd, bool newest)
{
	CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;
	struct name_store *names = &maps->context->names;
	int r = symbol_table_load(names, maps->process->uid, fd, &table);

	if (r < 0)
		return r;
	if (perf_map_n_entries(map) + table->n_symbols > ENTRIES_MAX) {
		names->cap->reached++;
		return -ENOSPC;
	}
	return perf_map_add(map, table, newest);
}

void process_maps_inherit(struct map_context *context, struct process *child,
			  const struct process *parent)
{
	struct process_maps *maps = process_maps_get(context, child);
	const struct map_source *source;

	if (!maps || !parent->maps)
		return;
	DL_FOREACH (parent->maps->sources, source) {
		struct map_source *copy =
			process_maps_add_source(maps, MAP_INHERITED, &source->file);

		if (!copy)
			return;
		copy->frozen = source->frozen;
		copy->map = perf_map_copy(&source->map);
		copy->pruned = perf_map_copy(&source->pruned);
		copy->read_again = source->read_again;
		copy->dump = code_ref(source->dump);
		copy->coming = perf_map_copy(&source->coming);
		copy->next_position = source->next_position;
		copy->read_ns = source->read_ns;
		copy->has_rules = source->has_rules;
	}
}

void process_maps_begin_image(struct process_maps *maps)
{
	uint64_t exec_ns = process_image_file_ns(maps->process);
	struct map_source *source, *next;

	DL_FOREACH_SAFE (maps->sources, source, next) {
		/*
		 * What was read before the exec is skipped if the new program appends to the
		 * file.
		 */
		if (source->origin == MAP_FROM_FILE && !source->dump &&
		    source->file.mtime_ns < exec_ns) {
			map_source_clear(source);
			source->file.not_before_ns = exec_ns;
			source->file.progress =
				(struct map_progress){ .offset = source->file.size };
			source->file.unfinished = false;
		} else {
			process_maps_remove_source(maps, source);
		}
	}
	maps->obsolete = maps->job.active;
	maps->stuck = false;
	maps->first_round_ns = maps->pause_until_ns = maps->listed_ns = maps->folder_mtime_ns = 0;
}

void process_maps_retire(struct process *process)
{
	struct process_maps *maps = process->maps;
	struct map_source *source;

	if (!maps || maps->job.active)
		return;
	if (!maps->sources) {
		process_maps_free(TAKE(process->maps));
		return;
	}
	DL_FOREACH (maps->sources, source) {
		map_source_clear(source);
		source->frozen = true;
	}
}

bool process_maps_in_use(const struct process_maps *maps)
{
	const struct map_source *source = NULL;

	if (maps)
		DL_FOREACH (maps->sources, source)
			if (source->map.n_layers > 0 || source->coming.n_layers > 0 ||
			    source->file.state == MAP_IN_USE)
				break;
	return source;
}

static int precedence(const struct map_source *source)
{
	return 2 * (source->origin != MAP_INHERITED) + (source->dump != NULL);
}

bool process_maps_find_entry(const struct process_maps *maps, uint64_t address,
			     struct extent *extent, struct map_entry *ret)
{
	const struct map_source *source, *best_source = NULL;
	struct symbol best = {};

	DL_FOREACH (maps ? maps->sources : NULL, source) {
		struct symbol symbol = perf_map_lookup(&source->map, address, extent);
		int rank = best_source ? COMPARE(precedence(source), precedence(best_source)) : 1;

		if (symbol.size > 0 &&
		    (rank > 0 ||
		     (rank == 0 && name_is_newer(&maps->context->names, symbol.name, best.name)))) {
			best = symbol;
			best_source = source;
		}
	}
	if (best_source)
		*ret = (struct map_entry){ best, name_serial(&maps->context->names, best.name),
					   best_source->origin == MAP_ADDED ? best_source->id : 0,
					   best_source };
	return best_source;
}

bool map_entry_read(const struct process_maps *maps, const struct map_entry *entry,
		    struct map_function *ret)
{
	const char *text = name_text(&maps->context->names, entry->symbol.name);
	struct dump_entry dumped;

	*ret = (struct map_function){ text };
	if (!entry->source->dump)
		return !streq(text, RETIRED_NAME);
	if (!dump_entry_decode(text, &dumped))
		return false;
	ret->name = dumped.name;
	if (dumped.size == entry->symbol.size) {
		ret->dump_path = entry->source->dump->path;
		ret->position = dumped.position;
	}
	return true;
}

void map_source_spell(const struct map_source *source, char ret[PATH_MAX])
{
	const struct map_file *file = &source->file;

	if (source->dump)
		snprintf(ret, PATH_MAX, "%s", source->dump->path);
	else
		snprintf(ret, PATH_MAX, "%s%s", file->is_uploaded ? "" : "/tmp/", file->name);
}
