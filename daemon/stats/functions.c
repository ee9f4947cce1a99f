#include "stats/functions.h"

#define JIT_NAME "[jit]"

/* Saves decompressing and hashing a name for each of its edges. */
struct known_name {
	struct name_key {
		const void *owner; /* A module, a map's function, or the code itself if it is
				      unnamed. */
		uint64_t name;
	} key;
	const struct function *function;
	UT_hash_handle hh;
};

struct function_index function_index_make(struct process *process, bool hide_jit)
{
	return (struct function_index){ .process = process, .hide_jit = hide_jit };
}

void function_index_deinit(struct function_index *index)
{
	HASH_DESTROY(index->functions, free);
	HASH_DESTROY(index->known, free);
}

static const struct function *intern(struct function_index *index, const char *name,
				     const char *module, bool jit)
{
	char key[NAME_MAX_BYTES + NAME_MAX + 4];
	size_t name_length = name ? strnlen(name, NAME_MAX_BYTES) : 0;
	size_t module_length = module ? strnlen(module, NAME_MAX) : 0;
	size_t size = name_length + module_length + 3;
	struct function *function;

	*(char *)mempcpy(key, name ?: "", name_length) = '\0';
	*(char *)mempcpy(key + name_length + 1, module ?: "", module_length) = '\0';
	key[size - 1] = jit;
	HASH_FIND(hh, index->functions, key, size, function);
	if (function)
		return function;

	function = malloc(sizeof(*function) + size);
	if (!function)
		return NULL;
	memcpy(function->key, key, size);
	function->name = name_length ? function->key : NULL;
	function->module = module_length ? function->key + name_length + 1 : NULL;
	function->jit = jit;
	function->number = function_index_size(index);
	HASH_ADD_KEYPTR(hh, index->functions, function->key, size, function);
	if (!HASH_ADDED(function))
		free(TAKE(function));
	return function;
}

static bool is_jit_memory(const struct code *code)
{
	return code && (code->kind == CODE_ANONYMOUS ||
			(code->kind == CODE_MEMFD && !(code->module && code->module->table)));
}

static const struct function *describe(struct function_index *index, const struct code *code,
				       const struct symbol *symbol,
				       const struct map_function *mapped)
{
	bool jit = !symbol && (mapped || is_jit_memory(code));
	const char *module = code ? basename(code->path) : NULL;

	if (jit && index->hide_jit)
		return intern(index, JIT_NAME, JIT_NAME, true);
	if (jit && (!code || is_jit_memory(code)))
		module = JIT_NAME;
	if (symbol)
		return intern(index, name_text(code->module->table->names, symbol->name), module,
			      false);
	return intern(index, mapped ? name_text(mapped->names, mapped->key.name) : NULL, module,
		      jit);
}

static struct known_name *remember(struct function_index *index, const struct name_key *key,
				   const struct function *function)
{
	struct known_name *known = function ? malloc(sizeof(*known)) : NULL;

	if (!known)
		return NULL;
	known->key = *key;
	known->function = function;
	HASH_ADD(hh, index->known, key, sizeof(*key), known);
	if (!HASH_ADDED(known))
		free(TAKE(known));
	return known;
}

struct place function_index_find(struct function_index *index, struct code *code, uint64_t address)
{
	const struct map_function *mapped = code_as_function(code);
	struct place place = { .code = mapped ? mapped->key.within : code };
	const struct symbol *symbol =
		place.code && address ? code_find_symbol(place.code, address) : NULL;
	struct name_key key = { code, UINT64_MAX };
	struct known_name *known = index->last;

	if (symbol) {
		key = (struct name_key){ place.code->module, symbol->name };
		place.start = address - (code_file_offset(place.code, address) - symbol->start);
		place.size = symbol->size;
	} else if (mapped) {
		place.start = code->start;
		place.size = code->end - code->start;
	}

	if (!known || known->key.owner != key.owner || known->key.name != key.name)
		HASH_FIND(hh, index->known, &key, sizeof(key), known);
	if (!known)
		known = remember(index, &key, describe(index, place.code, symbol, mapped));
	index->last = known;
	place.function = known ? known->function : NULL;
	return place;
}

static struct place find_end(struct function_index *index, const struct edge *edge,
			     struct code *code, uint64_t address)
{
	const struct process *process = index->process;
	const struct edge_table *waiting = &process->stats->waiting;
	bool is_waiting =
		(uintptr_t)edge - (uintptr_t)waiting->rows < waiting->n_rows * sizeof(*edge);

	if (is_waiting && process->maps && !process->maps->stuck)
		code = process_maps_resolve(process->maps, code, address);
	return function_index_find(index, code, address);
}

struct place function_index_from(struct function_index *index, const struct edge *edge)
{
	return find_end(index, edge, edge->from_code, edge->from);
}

struct place function_index_to(struct function_index *index, const struct edge *edge)
{
	return find_end(index, edge, edge->to_code, edge->to);
}

bool process_symbols_are_coming(const struct process *process)
{
	if (process->scan.active)
		return true;
	for (size_t i = 0; i < process_n_edges(process); i++) {
		const struct edge *edge = process_edge(process, i);
		const struct map_function *mapped = code_as_function(edge->from_code);
		const struct code *code = mapped ? mapped->key.within : edge->from_code;

		if (code && code_is_loading(code))
			return true;
	}
	return false;
}
