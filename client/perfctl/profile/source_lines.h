/* Which line of which source file an image's code came from, where it has DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "perfctl/profile/image.h"

struct source_line {
	const char *file;   /* NULL if it is unknown. */
	const char *folder; /* What a relative `file` starts from, or NULL. */
	int number;
};

struct source_lines {
	bool has_debug_file;
	int debug_fd;
	Elf *elf;
	uint8_t **sections; /* Those that were expanded for libdw. */
	size_t n_sections, sections_capacity;
	Dwarf *dwarf;
	Dwarf_Die unit; /* The one that was last used. */
	bool has_unit;
};

/* Falls back on the image's debug file. Without DWARF, every line is unknown. */
void source_lines_init(struct source_lines *lines, const struct image *image);
void source_lines_deinit(struct source_lines *lines);

/* The strings last as long as @lines. */
struct source_line source_lines_find(struct source_lines *lines, uint64_t address);
