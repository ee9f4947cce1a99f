#include "symbols/jit/process_maps.h"

#include "symbols/elf/modules.h"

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

static void function_unref(struct map_function *function)
{
	code_unref(&function->code);
}

void process_maps_free(struct process_maps *maps)
{
	if (!maps)
		return;
	while (maps->sources)
		process_maps_remove_source(maps, maps->sources, true);
	HASH_DESTROY(maps->functions, function_unref);
	free(maps);
}

struct map_source *process_maps_find(const struct process_maps *maps, const char *name, bool added)
{
	struct map_source *source;

	DL_FOREACH (maps->sources, source)
		if ((source->origin == MAP_ADDED) == added && streq(source->file.name, name))
			break;
	return source;
}

struct map_source *process_maps_add_source(struct process_maps *maps, enum map_origin origin,
					   const struct map_file *file)
{
	struct map_source *source;
	size_t n_sources;

	DL_COUNT(maps->sources, source, n_sources);
	if (!cap_allows(&maps->context->processes->caps[CAP_MAPS_PER_PROCESS], n_sources + 1))
		return NULL;

	source = malloc(sizeof(*source));
	if (!source)
		return NULL;
	*source = (struct map_source){
		.origin = origin,
		.frozen = origin == MAP_ADDED,
		.id = ++maps->context->last_source_id,
		.file = *file,
	};
	DL_APPEND(maps->sources, source);
	return source;
}

void process_maps_remove_source(struct process_maps *maps, struct map_source *source,
				bool keep_names)
{
	for (struct map_function *f = maps->functions; f && !keep_names; f = f->hh.next)
		if (f->source_id == source->id)
			f->source_id = 0;
	DL_DELETE(maps->sources, source);
	map_source_clear(source);
	free(source);
}

int process_maps_load(struct process_maps *maps, struct perf_map *map, int fd, bool newest)
{
	CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;
	struct name_store *names = &maps->context->names;
	int r = symbol_table_load(names, fd, &table);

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
	}
}

void process_maps_begin_image(struct process_maps *maps)
{
	uint64_t exec_ns = maps->process->image_ns + maps->context->processes->to_realtime_ns;
	struct map_source *source, *next;

	DL_FOREACH_SAFE (maps->sources, source, next) {
		/*
		 * What was read before the exec is skipped if the new program appends to the
		 * file.
		 */
		if (source->origin == MAP_FROM_FILE && source->file.mtime_ns < exec_ns) {
			map_source_clear(source);
			source->file.not_before_ns = exec_ns;
			source->file.progress =
				(struct map_progress){ .offset = source->file.size };
			source->file.unfinished = false;
		} else {
			process_maps_remove_source(maps, source, true);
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
			if (source->map.n_layers > 0 || source->file.state == MAP_IN_USE)
				break;
	return source;
}

static const struct symbol *look_up(const struct process_maps *maps, uint64_t address,
				    const struct map_source **ret_source)
{
	const struct map_source *source, *best_source = NULL;
	const struct symbol *best = NULL;

	DL_FOREACH (maps->sources, source) {
		const struct symbol *symbol = perf_map_lookup(&source->map, address);
		int rank = !best ? 1
				 : COMPARE(source->origin != MAP_INHERITED,
					   best_source->origin != MAP_INHERITED);

		if (symbol &&
		    (rank > 0 || (rank == 0 && name_is_newer(&maps->context->names, symbol->name,
							     best->name)))) {
			best = symbol;
			best_source = source;
		}
	}
	*ret_source = best_source;
	return best;
}

static void function_release(struct code *code)
{
	struct map_function *function = (struct map_function *)code;

	name_unref(function->names, function->key.name);
	code_unref(function->key.within);
}

static struct map_function *function_new(struct process_maps *maps,
					 const struct map_function_key *key, uint64_t end,
					 uint64_t source_id)
{
	struct map_function *function = malloc(sizeof(*function));

	if (!function)
		return NULL;
	*function = (struct map_function){
		.code = {
			.n_refs = 1,
			.kind = CODE_FUNCTION,
			.start = key->start,
			.end = end,
			.next_lookup_ns = LOOKUP_DONE,
			.release = function_release,
		},
		.key = *key,
		.names = &maps->context->names,
		.source_id = source_id,
	};
	name_ref(function->names, key->name);
	code_ref(key->within);

	HASH_ADD(hh, maps->functions, key, sizeof(*key), function);
	if (!HASH_ADDED(function))
		function_unref(TAKE(function));
	return function;
}

struct code *process_maps_resolve(struct process_maps *maps, struct code *code, uint64_t address)
{
	const struct map_function *known = code_as_function(code);
	const struct map_source *source;
	struct map_function_key key;
	struct map_function *function;
	const struct symbol *symbol;

	if (known && known->source_id)
		return code;
	if (known)
		code = known->key.within;
	if (code && (code->kind == CODE_KERNEL || code_find_symbol(code, address)))
		return code;

	symbol = look_up(maps, address, &source);
	if (!symbol)
		return code;

	memset(&key, 0, sizeof(key));
	key.within = code;
	key.start = symbol->start;
	key.name = symbol->name;
	HASH_FIND(hh, maps->functions, &key, sizeof(key), function);
	if (!function && !streq(name_text(&maps->context->names, symbol->name), RETIRED_NAME))
		function = function_new(maps, &key, symbol_end(symbol), source->id);
	return function ? &function->code : code;
}

void process_maps_sweep(struct process_maps *maps)
{
	struct map_function *function, *next;

	if (!maps || (!maps->process->exited &&
		      HASH_COUNT(maps->functions) < 2 * maps->n_functions_swept + 64))
		return;
	HASH_ITER (hh, maps->functions, function, next) {
		if (function->code.n_refs > 1)
			continue;
		HASH_DEL(maps->functions, function);
		function_unref(function);
	}
	maps->n_functions_swept = HASH_COUNT(maps->functions);
}
