/* Finds IACA's begin and end markers in a binary's code, and the names that marker.h gave them. */
#pragma once

#include "perfctl/binary/binary.h"

struct marker {
	uint64_t offset; /* In the file. The trap of the classic form is included. */
	uint64_t size;
	const char *name; /* NULL for a marker that someone else's header made. */
	bool is_begin;
	bool traps;
};

struct markers {
	struct marker *items; /* In the order of their offsets. */
	size_t n_items, capacity;
};

/* Adds to @markers, whose names point into @binary. Returns 0 or -ENOMEM. */
int markers_scan(struct markers *markers, const struct binary *binary);
void markers_deinit(struct markers *markers);

/* The marker that holds the byte at @offset, or NULL. */
struct marker *markers_at(const struct markers *markers, uint64_t offset);
