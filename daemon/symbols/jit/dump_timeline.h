/*
 * A jitdump says when each function was made or moved. So what has been read of it does not enter
 * the process's map at once, but as the samples reach its time. Each sample is then named by the
 * code that lay at its address at that moment, however often that address is used again.
 */
#pragma once

#include "symbols/jit/process_maps.h"

/* Follows the jitdump that @code maps from now on. A runtime maps it just to announce it. */
void process_maps_take_dump(struct map_context *context, struct process *process,
			    struct code *code);

/*
 * Moves the functions made up to @time_ns from `coming` into `map`. Returns the time of the
 * earliest, or UINT64_MAX if there was none. @maps may be NULL.
 */
uint64_t process_maps_advance(struct process_maps *maps, uint64_t time_ns);

/* Whether the runtime may still buffer functions from before @time_ns, and soon flush them. */
bool process_maps_are_behind(const struct process_maps *maps, uint64_t time_ns);

/* The rule at @address in the entry @symbol of a jitdump, if it has one. */
bool dump_find_rule(struct map_context *context, const struct symbol *symbol, uint64_t address,
		    struct rule *ret);
