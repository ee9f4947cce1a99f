/*
 * A process's executable mappings, sorted and disjoint. NULL is the empty one. A forked child
 * shares its parent's until either changes it. The kernel reports no unmapping, so a mapping stays
 * until another replaces it.
 */
#pragma once

#include "base/cap.h"
#include "process/code.h"

#define MAPPINGS_PER_PROCESS 16384

struct mapping {
	uint64_t start;
	uint64_t end;
	struct code *code;
};

struct address_space {
	unsigned int n_refs;
	bool has_jit_memory;
	struct cap *cap;
	uid_t payer; /* Whose share of `cap` its mappings count against. */
	struct mapping *mappings;
	size_t n_mappings;
	size_t capacity;
};

struct address_space *address_space_ref(struct address_space *space);
void address_space_unref(struct address_space *space);

/*
 * Adds @mapping over whatever is there. Without a `code`, it leaves a gap, which may be a JIT's
 * memory. Returns 0, -ENOMEM, or -ENOSPC at a limit. The mappings then count against @uid.
 */
int address_space_add(struct address_space **space, struct cap *cap, uid_t uid,
		      struct mapping mapping);

/* The mapping is valid until @space changes. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* The first mapping that ends above @address, or NULL. */
const struct mapping *address_space_next(const struct address_space *space, uint64_t address);

/* Narrows @start and @end to the gap between mappings that holds @address. */
void address_space_narrow_to_gap(const struct address_space *space, uint64_t address,
				 uint64_t *start, uint64_t *end);

bool address_space_overlaps(const struct address_space *space, uint64_t start, uint64_t end);
