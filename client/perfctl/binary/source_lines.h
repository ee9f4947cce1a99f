/* Which line of which source file code came from, by an image's DWARF or by a jitdump. */
#pragma once

#include "jit/jitdump.h"
#include "perfctl/binary/extents.h"
#include "perfctl/binary/image.h"

struct source_line {
	const char *file;   /* NULL if it is unknown. */
	const char *folder; /* What a relative `file` starts from, or NULL. */
	int number;
};

struct source_lines {
	Elf *elf;
	uint8_t **sections; /* The sections that were decompressed for libdw. */
	size_t n_sections, sections_capacity;
	Dwarf *dwarf;

	bool has_listed_units;
	Dwarf_Die *units; /* The compilation units. */
	size_t n_units, units_capacity;
	struct extents unit_extents; /* Their owners are indexes in `units`. */

	struct jitdump_line *jit_lines; /* By address. */
	size_t n_jit_lines, jit_lines_capacity;
};

/*
 * Uses @image's DWARF, or else its debug file's; without either, no line is found. @image must stay
 * open while @lines is used.
 */
void source_lines_init(struct source_lines *lines, const struct image *image);

/*
 * Uses the lines of @function, whose code is now at @address. Its bytes must outlive @lines.
 * Returns 0 or -ENOMEM.
 */
int source_lines_init_jit(struct source_lines *lines, const struct jitdump_function *function,
			  uint64_t address);
void source_lines_deinit(struct source_lines *lines);

/* Fills in `units` and `unit_extents`, if that has not been done. Returns 0 or -ENOMEM. */
int source_lines_list_units(struct source_lines *lines);

/* The strings last as long as @lines. */
struct source_line source_lines_find(struct source_lines *lines, uint64_t address);
