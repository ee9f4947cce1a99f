/*
 * Finds text that a process has copied from its file into other memory at the same address, as
 * node's --use-largepages, BOLT's --hugify and libhugetlbfs do for the sake of huge pages.
 *
 * The mappings next to such memory say which part of which file it would be, and comparing a page
 * of each tells whether it is. Nothing is parsed, so the reader does this itself.
 */
#pragma once

#include "source/sink.h"
#include "util.h"

/* Whether a mapping of that path is of the kind that text is moved to. */
bool moved_text_is_possible(const char *path);

/*
 * If the memory @copy of thread @tid holds text of the file that @neighbour maps, sets @ret_offset
 * to where that starts in the file.
 */
bool moved_text_find(pid_t tid, const struct mapping_event *copy,
		     const struct mapping_event *neighbour, uint64_t *ret_offset);
