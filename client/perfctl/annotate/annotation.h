/* One function's instructions with what perfd has counted on them, as a JSON document. */
#pragma once

#include "perfctl/field.h"
#include "perfctl/binary/source_lines.h"

struct annotation_input {
	json_object *counts; /* A reply of GET /v1/code. */
	unsigned int machine;
	const uint8_t *bytes;
	size_t size;
	uint64_t address;	    /* At which to show the first byte. */
	struct source_lines *lines; /* NULL for code that was read from memory. */
};

/*
 * Adds `blocks`, `lines` and their totals to @document. `stray_branches` counts the branches that
 * left from no instruction's start, which shows that these bytes are not the ones that ran. Returns
 * 0 or -ENOMEM.
 */
int annotation_build(const struct annotation_input *input, json_object *document);
