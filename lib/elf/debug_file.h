/* Where a stripped file's separate debug file may lie, and whether a file found there is it. */
#pragma once

#include "elf/elf_file.h"

/* What a stripped file says about its debug file. */
struct debug_clues {
	struct build_id build_id;
	struct elf_debug_link link;
};

/* In the order in which they are tried. */
enum debug_place {
	DEBUG_BY_BUILD_ID,   /* /usr/lib/debug/.build-id/NN/NNNN.debug */
	DEBUG_BESIDE,	     /* FOLDER/LINK */
	DEBUG_IN_SUBFOLDER,  /* FOLDER/.debug/LINK */
	DEBUG_BY_FOLDER,     /* /usr/lib/debug/FOLDER/LINK */
	DEBUG_BY_OLD_FOLDER, /* The same, for a FOLDER that has since moved into /usr. */
	DEBUG_BY_PATH,	     /* /usr/lib/debug/PATH */
	N_DEBUG_PLACES,
};

/* These numbers are stored on disk, so they must not change. */
enum debug_verdict {
	DEBUG_MATCHES,
	DEBUG_NOT_ELF,
	DEBUG_OTHER_BUILD_ID,
	DEBUG_OTHER_CHECKSUM,
	DEBUG_NO_SYMBOLS,
	DEBUG_WRONG_OWNER,
	N_DEBUG_VERDICTS,
};

struct debug_clues elf_file_debug_clues(const struct elf_file *file);

static inline bool debug_clues_are_empty(const struct debug_clues *clues)
{
	return clues->build_id.size < 2 && !clues->link.name[0];
}

/* These return false if the clues give no such path. @path is the stripped file's. */
bool debug_path(const struct debug_clues *clues, const char *path, enum debug_place place,
		char ret[PATH_MAX]);
bool debug_path_in_cache(const struct debug_clues *clues, const char *cache, char ret[PATH_MAX]);

/*
 * The folders in which debuginfod's clients keep files, for a user with that @home, or by this
 * process's environment if @home is NULL. Returns false past the last @index.
 */
bool debuginfod_cache(const char *home, size_t index, char ret[PATH_MAX]);

/* Compares build ids, or without one the checksum of .gnu_debuglink. @debug need not be open. */
enum debug_verdict debug_file_check(const struct debug_clues *clues, struct elf_file *debug);

/* Why a file was refused, such as "it has no symbols". */
const char *debug_verdict_text(uint64_t verdict);
