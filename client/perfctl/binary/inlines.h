/*
 * The functions that an address lies in, inlined ones included, from an image's DWARF.
 *
 * libdw's own dwarf_getscopes() walks a whole compilation unit for each address. This walks a unit
 * once, when an address first falls in it, and keeps a sorted list of its functions' ranges.
 */
#pragma once

#include "perfctl/binary/source_lines.h"

#define INLINE_DEPTH_MAX 128

/* What DWARF does not give is NULL or 0. Strings last as long as the `inlines`. */
struct inline_frame {
	const char *name;
	const char *linkage_name;
	const char *file;
	uint32_t line; /* Of the address; or in an outer function, of the call that was inlined. */
	uint32_t discriminator;
	uint32_t start_line;
};

struct inlines {
	struct source_lines lines;
	struct inline_unit *units; /* One for each of `lines.units`. */
};

/* Returns 0 or -ENOMEM. Without DWARF, nothing is found. */
int inlines_init(struct inlines *inlines, const struct image *image);
void inlines_deinit(struct inlines *inlines);

/* Fills @ret from the innermost function outward. Returns how many there are, or -ENOMEM. */
int inlines_find(struct inlines *inlines, uint64_t address,
		 struct inline_frame ret[INLINE_DEPTH_MAX]);

/* The name and options of the compiler that made the code at @address, or NULL. */
const char *inlines_producer(struct inlines *inlines, uint64_t address);
