/* A sorted list of the address ranges that DWARF entries cover. They may nest. */
#pragma once

#include <elfutils/libdw.h>

#include "util.h"

#define NO_EXTENT UINT32_MAX

struct extents {
	struct extent *items; /* The user frees these. */
	size_t n;
	size_t capacity;
};

/* Adds the ranges of @die, which the user knows by the number @owner. Returns 0 or -ENOMEM. */
int extents_add(struct extents *extents, Dwarf_Die *die, uint32_t owner);

/* Call it after the last extents_add(). */
void extents_finish(struct extents *extents);

/* The owner of the innermost range that holds @address, or NO_EXTENT. */
uint32_t extents_find(const struct extents *extents, uint64_t address);
