/*
 * Go's own table of functions, .gopclntab, which stripping leaves in place. It is untrusted. Its
 * layouts are those of the package debug/gosym, from Go 1.2 on.
 */
#pragma once

#include "elf/elf_file.h"

#define GO_TOP_FRAME 1 /* It has no caller. */
#define GO_WRITES_SP 2 /* It switches stacks. */

struct go_table {
	struct bytes content;
	enum go_layout {
		GO_1_2,
		GO_1_16,
		GO_1_18,
		GO_1_20,
	} layout;
	size_t pointer_size;
	uint64_t n_functions;
	uint64_t text; /* From Go 1.18 on, the address that functions count from. */

	/* Offsets in `content`. */
	uint64_t names;
	uint64_t values;
	uint64_t index;
	uint64_t functions;
};

struct go_function {
	uint64_t start;
	uint64_t end;
	const char *name;
	unsigned int flags;
	bool has_flags; /* `flags` can be relied on, from Go 1.18 on. */

	/*
	 * Go's pcsp table, in pairs of varints: a zigzag change of the frame's size, which starts
	 * at -1, and for how many bytes of code that size holds.
	 */
	struct bytes frame_sizes;
};

/* Returns false if @file has none, and leaves @table empty. The table lives as long as @file. */
bool go_table_init(struct go_table *table, struct elf_file *file);

/* Functions ascend by address. Returns false past the last, and at damage. */
bool go_table_get(const struct go_table *table, uint64_t index, struct go_function *ret);
