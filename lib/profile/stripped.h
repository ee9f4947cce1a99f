/*
 * What a table says about a file that lacks symbols: enough to find its debug file, and to turn
 * that file's addresses into offsets, after the stripped file itself has gone.
 *
 * It is a FACT_STRIPPED, and the other facts about that object that directly follow it.
 */
#pragma once

#include "elf/debug_file.h"
#include "profile/table.h"

struct stripped_file {
	const char *path;
	uid_t owner;
	struct debug_clues clues;
	struct elf_layout layout;
};

void table_add_stripped_file(struct table *table, uint32_t object,
			     const struct stripped_file *file);

/* Returns the object that the fact with that @number is about, or 0 if it is no FACT_STRIPPED. */
uint32_t table_get_stripped_file(const struct table *table, uint32_t number,
				 struct stripped_file *ret);

/* Equal for copies of one build that have one path and owner, as in containers of one image. */
uint64_t stripped_file_hash(const struct stripped_file *file);
