/*
 * One function's instructions with what perfd has counted on them, as a JSON document.
 *
 * The problem. perfd has counts by address, but keeps no code and reads no DWARF.
 *
 * The data. subject.h gets a reply of /v1/code, and finds the bytes that ran: in the file, a
 * jitdump or the process's memory. This module decodes them into basic blocks, and puts each count
 * on its instruction. by_line.h adds those up by line of source. annotate.c and the dashboard both
 * show the one document.
 *
 * The invariants.
 *  - A file is used only if it is the build that ran.
 *  - What the source of samples does not measure is null.
 *
 * Disassembling in the daemon was rejected: it would parse more of other users' files as root, and
 * could not use their sources or a copy that --binary names.
 */
#pragma once

#include "perfctl/field.h"
#include "perfctl/binary/source_lines.h"

struct annotation_input {
	json_object *counts; /* A reply of GET /v1/code. */
	unsigned int machine;
	const uint8_t *bytes;
	size_t size;
	uint64_t address;	    /* The address to show for the first byte. */
	struct source_lines *lines; /* NULL for code that was read from memory. */
};

/*
 * Adds `blocks`, `lines` and their totals to @document. `stray_branches` counts the branches that
 * left from no instruction's start, which shows that these bytes are not the ones that ran. Returns
 * 0 or -ENOMEM.
 */
int annotation_build(const struct annotation_input *input, json_object *document);
