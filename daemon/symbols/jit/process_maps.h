/*
 * All the perf maps of one process: its own files, what it inherited, and what users added. Among
 * its own and the added ones the newest entry wins; inherited ones come last.
 */
#pragma once

#include "process/table.h"
#include "symbols/jit/map_task.h"
#include "symbols/jit/perf_map.h"

enum map_origin {
	MAP_FROM_FILE,
	MAP_INHERITED,
	MAP_ADDED,
};

struct map_source {
	enum map_origin origin;
	bool frozen; /* Its file is not read again. */
	uint64_t id;
	struct map_file file;
	struct perf_map map;

	/* See map_pruning.h. */
	struct perf_map pruned; /* Where the dropped entries lay. */
	size_t n_kept;		/* How many entries the last pruning left. */
	bool keeps_all;
	bool read_again;

	struct map_source *prev, *next;
};

static inline void map_source_clear(struct map_source *source)
{
	perf_map_deinit(&source->map);
	perf_map_deinit(&source->pruned);
	source->n_kept = 0;
}

/* What a read of a process's maps came to. */
struct map_news {
	bool changed;
	bool retroactive; /* The new entries also describe code that has run already. */
	bool failed;
};

/* What all processes' maps share. */
struct map_context {
	struct process_table *processes;
	struct name_store names;
	uint64_t last_source_id;
	void (*updated)(void *context, struct process *process, struct map_news news);
	void *context;
};

/* The code that one entry names. */
struct map_function {
	struct code code;
	struct map_function_key {
		struct code *within;
		uint64_t start;
		uint64_t name;
	} key;
	struct name_store *names;
	uint64_t source_id; /* 0 once that source has been removed. */
	UT_hash_handle hh;
};

struct process_maps {
	struct job job;
	struct map_context *context;
	struct process *process;
	struct map_source *sources;
	struct map_function *functions;
	size_t n_functions_swept; /* How many the last sweep left. */

	/* The state of reading. A round looks at each file once, over one or more jobs. */
	struct map_news news;
	uint32_t cursor;
	bool again;    /* Samples have come since the round began. */
	bool obsolete; /* The process has executed since the job began. */
	bool knows_ancestors;
	bool stuck;
	uint64_t first_round_ns;
	uint64_t round_ns;
	uint64_t pause_until_ns;
	uint64_t listed_ns;
	uint64_t folder_mtime_ns;
};

/* The process's maps, which are made on first use. NULL without memory. */
struct process_maps *process_maps_get(struct map_context *context, struct process *process);
void process_maps_free(struct process_maps *maps);

struct map_source *process_maps_find(const struct process_maps *maps, const char *name, bool added);

/* Returns NULL without memory, or at the limit on maps. */
struct map_source *process_maps_add_source(struct process_maps *maps, enum map_origin origin,
					   const struct map_file *file);

/* What it has named keeps its name only if @keep_names. */
void process_maps_remove_source(struct process_maps *maps, struct map_source *source,
				bool keep_names);

/* Adds the table in @fd to @map, within the limits. Returns what symbol_table_load() does. */
int process_maps_load(struct process_maps *maps, struct perf_map *map, int fd, bool newest);

void process_maps_inherit(struct map_context *context, struct process *child,
			  const struct process *parent);
void process_maps_begin_image(struct process_maps *maps);

/* For a process that will not run again: frees the entries, and keeps what `map list` shows. */
void process_maps_retire(struct process *process);

/* Whether there is any map to consult or to follow. */
bool process_maps_in_use(const struct process_maps *maps);

/*
 * The code that the maps say lies at @address now, in @code, which may be NULL. That is @code
 * itself if they do not know, or if it has a name already. The result is lent until the next sweep.
 */
struct code *process_maps_resolve(struct process_maps *maps, struct code *code, uint64_t address);

/* Frees the functions that nothing counts any more, once there may be many. */
void process_maps_sweep(struct process_maps *maps);

static inline const struct map_function *code_as_function(const struct code *code)
{
	return code && code->kind == CODE_FUNCTION ? (const struct map_function *)code : NULL;
}
