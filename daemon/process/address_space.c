#include "process/address_space.h"

struct address_space *address_space_ref(struct address_space *space)
{
	if (space)
		space->n_refs++;
	return space;
}

void address_space_unref(struct address_space *space)
{
	if (!space || --space->n_refs > 0)
		return;
	for (size_t i = 0; i < space->n_mappings; i++)
		code_unref(space->mappings[i].code);
	cap_refund(space->cap, space->payer, space->n_mappings);
	free(space->mappings);
	free(space);
}

DEFINE_CLEANUP(struct address_space *, address_space_unref)

/* The index of the first mapping that ends above @address. */
static size_t first_above(const struct address_space *space, uint64_t address)
{
	size_t low = 0, high = space->n_mappings;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (space->mappings[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	const struct mapping *mapping = address_space_next(space, address);

	return mapping && mapping->start <= address ? mapping : NULL;
}

void address_space_narrow_to_gap(const struct address_space *space, uint64_t address,
				 uint64_t *start, uint64_t *end)
{
	size_t index = space ? first_above(space, address) : 0;

	if (index > 0)
		*start = MAX(*start, space->mappings[index - 1].end);
	if (space && index < space->n_mappings)
		*end = MIN(*end, space->mappings[index].start);
}

const struct mapping *address_space_next(const struct address_space *space, uint64_t address)
{
	size_t index = space ? first_above(space, address) : 0;

	return space && index < space->n_mappings ? &space->mappings[index] : NULL;
}

bool address_space_overlaps(const struct address_space *space, uint64_t start, uint64_t end)
{
	const struct mapping *mapping = address_space_next(space, start);

	return mapping && mapping->start < end;
}

/* Makes @space one that no other process has, and that @uid pays for. */
static int unshare_space(struct address_space **space, struct cap *cap, uid_t uid)
{
	CLEANUP(address_space_unrefp) struct address_space *copy = NULL;
	const struct address_space *shared = *space;

	if (shared && shared->n_refs == 1 && shared->payer == uid)
		return 0;

	copy = calloc(1, sizeof(*copy));
	if (!copy)
		return -ENOMEM;
	copy->n_refs = 1;
	copy->cap = cap;
	copy->payer = uid;

	if (shared) {
		if (RESERVE(copy->mappings, copy->capacity, shared->n_mappings) < 0)
			return -ENOMEM;
		if (!cap_take_for(cap, uid, shared->n_mappings))
			return -ENOSPC;
		copy->has_jit_memory = shared->has_jit_memory;
		copy->n_mappings = shared->n_mappings;
		for (size_t i = 0; i < copy->n_mappings; i++) {
			copy->mappings[i] = shared->mappings[i];
			code_ref(copy->mappings[i].code);
		}
	}
	address_space_unref(EXCHANGE(*space, TAKE(copy)));
	return 0;
}

static int replace_range(struct address_space *space, struct mapping mapping)
{
	size_t first = first_above(space, mapping.start), last = first, n_pieces = 0, n_after;
	struct mapping pieces[3];

	while (last < space->n_mappings && space->mappings[last].start < mapping.end)
		last++;

	if (first < last && space->mappings[first].start < mapping.start) {
		pieces[n_pieces] = space->mappings[first];
		pieces[n_pieces++].end = mapping.start;
	}
	if (mapping.code)
		pieces[n_pieces++] = mapping;
	if (first < last && space->mappings[last - 1].end > mapping.end) {
		pieces[n_pieces] = space->mappings[last - 1];
		pieces[n_pieces++].start = mapping.end;
	}

	n_after = space->n_mappings - (last - first) + n_pieces;
	if (n_after > MAPPINGS_PER_PROCESS ||
	    n_after > space->n_mappings + cap_room_for(space->cap, space->payer)) {
		space->cap->reached++;
		return -ENOSPC;
	}
	if (RESERVE(space->mappings, space->capacity, n_after) < 0)
		return -ENOMEM;

	for (size_t i = 0; i < n_pieces; i++)
		code_ref(pieces[i].code);
	for (size_t i = first; i < last; i++)
		code_unref(space->mappings[i].code);
	if (!space->mappings)
		return 0;
	memmove(&space->mappings[first + n_pieces], &space->mappings[last],
		(space->n_mappings - last) * sizeof(mapping));
	memcpy(&space->mappings[first], pieces, n_pieces * sizeof(mapping));
	cap_charge(space->cap, space->payer, n_after);
	cap_refund(space->cap, space->payer, EXCHANGE(space->n_mappings, n_after));
	return 0;
}

int address_space_add(struct address_space **space, struct cap *cap, uid_t uid,
		      struct mapping mapping)
{
	const struct mapping *present = address_space_find(*space, mapping.start);
	int r;

	/* A JIT that toggles write protection reports the same memory again and again. */
	if (mapping.start >= mapping.end ||
	    (present && present->code == mapping.code && present->end >= mapping.end))
		return 0;

	r = unshare_space(space, cap, uid);
	if (r < 0)
		return r;
	if (!mapping.code || mapping.code->kind == CODE_ANONYMOUS ||
	    mapping.code->kind == CODE_MEMFD)
		(*space)->has_jit_memory = true;
	return replace_range(*space, mapping);
}
