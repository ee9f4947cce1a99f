/*
 * The names of a process's JIT code.
 *
 * The problem. Runtimes name their code in files that they append to, rewrite or leave behind, and
 * they reuse addresses. The files are untrusted, and may lie on a file system that hangs.
 *
 * The data. A process has a list of *sources*: its own perf maps, its jitdump, those that it
 * inherited at a fork, and those that users uploaded. Each holds its entries in a struct perf_map.
 * A reader finds the files and parses what is new (map_task.h), when map_reading.h asks it to.
 *
 * The invariants.
 *  - The daemon itself opens none of the files.
 *  - Inherited sources rank last. Within each rank a jitdump comes first, since it knows times, and
 *    among other maps the newest entry wins.
 *  - After an exec, no entry of the old program names anything.
 *
 * Reading a map only when a query needs it, as perf does, would be simpler. But by then an address
 * may hold other code, and the file may be gone.
 */
#pragma once

#include "process/table.h"
#include "symbols/jit/map_task.h"
#include "symbols/jit/perf_map.h"
#include "unwind/rule.h"

#define RECENT_DUMP_RULES 251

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

	/* See dump_timeline.h. */
	struct code *dump;	/* The mapping that announced it; NULL in a perf map. */
	struct perf_map coming; /* By position in the file. */
	uint64_t next_position;
	uint64_t next_ns; /* The time of the function there, or 0 if it has not been looked at. */
	uint64_t read_ns; /* When the file was last found to have grown. */
	bool has_rules;

	struct map_source *prev, *next;
};

static inline void map_source_clear(struct map_source *source)
{
	perf_map_deinit(&source->map);
	perf_map_deinit(&source->pruned);
	perf_map_deinit(&source->coming);
	source->n_kept = source->next_position = source->next_ns = 0;
}

/* What a read of a process's maps came to. */
struct map_news {
	bool changed;
	bool is_added;	  /* A user has uploaded a map. */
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

	/* Saves decompressing a jitdump's entry for each frame. */
	struct recent_rule {
		uint64_t serial;
		uint64_t offset;
		struct rule rule;
	} recent_rules[RECENT_DUMP_RULES];
};

struct process_maps {
	struct job job;
	struct map_context *context;
	struct process *process;
	struct map_source *sources;

	/* The state of reading. A round looks at each file once, over one or more jobs. */
	struct map_news news;
	uint32_t cursor;
	bool again;    /* Samples have come since the round began. */
	bool obsolete; /* An exec or a new jitdump has made the running job's reply useless. */
	bool knows_ancestors;
	/* The last round timed out, or its reader died. Samples do not wait for the next. */
	bool stuck;
	uint64_t first_round_ns;
	uint64_t round_ns;
	uint64_t round_began_ns;
	uint64_t read_until_ns; /* What was written before this has been read. */
	uint64_t pause_until_ns;
	uint64_t listed_ns;
	uint64_t folder_mtime_ns;
};

/* The process's maps, which are made on first use. NULL without memory. */
struct process_maps *process_maps_get(struct map_context *context, struct process *process);
void process_maps_free(struct process_maps *maps);

/* Looks among the process's uploaded sources if @added, and otherwise among all the others. */
struct map_source *process_maps_find(const struct process_maps *maps, const char *name, bool added);

/* Returns NULL without memory, or at the limit on maps. */
struct map_source *process_maps_add_source(struct process_maps *maps, enum map_origin origin,
					   const struct map_file *file);

void process_maps_remove_source(struct process_maps *maps, struct map_source *source);

/* Adds the table in @fd to @map, within the limits. Returns what symbol_table_load() does. */
int process_maps_load(struct process_maps *maps, struct perf_map *map, int fd, bool newest);

void process_maps_inherit(struct map_context *context, struct process *child,
			  const struct process *parent);
/* The process has called exec: drops the old program's entries. */
void process_maps_begin_image(struct process_maps *maps);

/* For a process that will not run again: frees the entries, and keeps what `map list` shows. */
void process_maps_retire(struct process *process);

/* Whether there is any map to consult or to follow. */
bool process_maps_in_use(const struct process_maps *maps);

struct map_entry {
	struct symbol symbol;
	uint64_t serial; /* No other entry has had it. */
	uint64_t tag;	 /* The id of its source, if a user added that and may remove it; else 0. */
	const struct map_source *source;
};

/*
 * Finds what the maps say lies at @address now, and narrows @extent to where they say the same.
 * @maps may be NULL.
 */
bool process_maps_find_entry(const struct process_maps *maps, uint64_t address,
			     struct extent *extent, struct map_entry *ret);

struct map_function {
	const char *name; /* Valid until the next call. */

	/* Where a jitdump describes it, unless a newer function has covered part of it; or NULL. */
	const char *dump_path;
	uint64_t position;
};

/* Returns false if the entry says that its range holds no code any more. */
bool map_entry_read(const struct process_maps *maps, const struct map_entry *entry,
		    struct map_function *ret);

/* The path of @source's file, or the name under which it was uploaded. */
void map_source_spell(const struct map_source *source, char ret[PATH_MAX]);
