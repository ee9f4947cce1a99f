/*
 * Go's own table of functions, .gopclntab, which stripping leaves in place. It is untrusted. Its
 * layout is that of the package debug/gosym, for Go 1.18 and later.
 */
#pragma once

#include "base/bytes.h"
#include "symbols/elf/elf_file.h"

#define GO_TOP_FRAME 1 /* It has no caller. */
#define GO_WRITES_SP 2 /* It switches stacks. */

struct go_table {
	struct bytes content;
	bool has_start_lines; /* From Go 1.20 on. */
	uint64_t n_functions;
	uint64_t text;	/* The address that functions count from. */
	uint64_t names; /* These three are offsets in `content`. */
	uint64_t values;
	uint64_t functions;
};

struct go_function {
	uint64_t start;
	uint64_t end;
	const char *name;
	unsigned int flags;

	/* Pairs of varints: a zigzag change of the frame's size from -1, and for how many bytes of
	 * code it holds. */
	struct bytes frame_sizes;
};

/* Returns false if @file has none. The table lives as long as @file. */
bool go_table_init(struct go_table *table, const struct elf_file *file);

/* Functions ascend by address. Returns false past the last, and at damage. */
bool go_table_get(const struct go_table *table, uint64_t index, struct go_function *ret);
