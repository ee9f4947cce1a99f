#include "perfctl/instrument/marked_code.h"

#include "perfctl/binary/disassemble.h"

/*
 * Bounds on finding a jump table's cases: steps from one case, bytes after one jump, and
 * instructions in all.
 */
#define PATH_MAX_STEPS 256
#define CASES_MAX_BYTES 32768
#define DECODED_MAX (20 * MARKED_MAX_INSTRUCTIONS)

struct search {
	const struct binary *binary;
	struct marked_code *marked;
	uint32_t *owners; /* For each byte of the file, the last region to reach it, plus 1. */
	bool *is_reached; /* For each marker. */
	uint64_t *pending;
	size_t n_pending, pending_capacity;
	size_t n_steps, n_decoded;

	/* Of the region being followed. */
	struct marked_region *region;
	struct marked_region *joined; /* An earlier region of the same name that it runs into. */
	uint64_t start, end;	      /* The offsets that it stays within. */
};

static void search_deinit(struct search *search)
{
	free(search->owners);
	free(search->is_reached);
	free(search->pending);
}

static int compare_names(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : COMPARE(a != NULL, b != NULL);
}

static int add_place(struct marked_region *region, uint64_t place)
{
	if (RESERVE(region->places, region->capacity, region->n_places + 1) < 0)
		return -ENOMEM;
	region->places[region->n_places++] = place;
	return 0;
}

static int go_to(struct search *search, uint64_t offset)
{
	if (RESERVE(search->pending, search->pending_capacity, search->n_pending + 1) < 0)
		return -ENOMEM;
	search->pending[search->n_pending++] = offset;
	return 0;
}

static int visit_marker(struct search *search, const struct marker *marker)
{
	struct marked_region *region = search->region;

	if (compare_names(marker->name, region->begin->name) == 0) {
		search->is_reached[marker - search->marked->markers.items] = true;
		if (!marker->is_begin) {
			region->n_ends++;
			return 0;
		}
		region->n_begins++;
	}
	return go_to(search, marker->offset + marker->size);
}

static struct instruction decode(struct search *search, uint64_t offset)
{
	const struct binary_code *code = search->region->code;
	struct instruction instruction;

	search->n_decoded++;
	disassemble(search->binary->file.header.e_machine, code->bytes + (offset - code->offset),
		    search->end - offset, offset, &instruction);
	return instruction;
}

static bool falls_through(enum flow flow)
{
	return flow == FLOW_NEXT || flow == FLOW_BRANCH;
}

/*
 * Whether @offset is inside the region. From inside, every path meets an end marker before a begin,
 * so one path is enough to tell.
 */
static bool leads_to_end(struct search *search, uint64_t offset)
{
	for (int i = 0; i < PATH_MAX_STEPS && offset >= search->start && offset < search->end;
	     i++) {
		const struct marker *marker = markers_at(&search->marked->markers, offset);
		struct instruction instruction;

		if (marker && compare_names(marker->name, search->region->begin->name) == 0)
			return !marker->is_begin;
		instruction = decode(search, offset);
		if (instruction.flow != FLOW_JUMP && !falls_through(instruction.flow))
			break;
		offset = instruction.flow == FLOW_JUMP ? instruction.target
						       : offset + instruction.size;
	}
	return false;
}

/*
 * A jump table is not read. Its cases are found as the blocks after it that nothing falls into and
 * that lead to the region's end.
 */
static int visit_cases(struct search *search, uint64_t offset)
{
	const uint64_t end = MIN(search->end, offset + CASES_MAX_BYTES);
	struct instruction instruction;
	bool starts_block = true;

	for (; offset < end; offset += instruction.size) {
		const struct marker *marker = markers_at(&search->marked->markers, offset);

		if (search->n_decoded > DECODED_MAX)
			return -E2BIG;
		if (marker && marker->is_begin && marker != search->region->begin &&
		    compare_names(marker->name, search->region->begin->name) == 0)
			break;
		instruction = decode(search, offset);
		if (starts_block && instruction.is_padding)
			continue;
		if (starts_block && leads_to_end(search, offset) && go_to(search, offset) < 0)
			return -ENOMEM;
		starts_block = !falls_through(instruction.flow);
	}
	return 0;
}

static int visit_instruction(struct search *search, uint64_t offset)
{
	struct instruction instruction = decode(search, offset);
	int r = add_place(search->region, offset - search->region->code->offset);

	if (r == 0 && (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH))
		r = go_to(search, instruction.target);
	if (r == 0 && falls_through(instruction.flow))
		r = go_to(search, offset + instruction.size);
	if (r == 0 && instruction.flow == FLOW_INDIRECT)
		r = visit_cases(search, offset + instruction.size);
	return r;
}

static int visit(struct search *search, uint64_t offset)
{
	struct marked_region *regions = search->marked->regions, *owner;
	const struct marker *marker;

	if (offset < search->start || offset >= search->end)
		return 0;
	if (++search->n_steps > MARKED_MAX_INSTRUCTIONS)
		return -E2BIG;
	marker = markers_at(&search->marked->markers, offset);
	if (marker)
		offset = marker->offset;

	owner = search->owners[offset] ? &regions[search->owners[offset] - 1] : NULL;
	if (owner && compare_names(owner->begin->name, search->region->begin->name) == 0) {
		if (owner != search->region && owner->n_begins > 0)
			search->joined = owner;
		return 0;
	}
	search->owners[offset] = search->region - regions + 1;
	return marker ? visit_marker(search, marker) : visit_instruction(search, offset);
}

/* Moves the region being followed into the one that it ran into. */
static int join(struct search *search)
{
	struct marked_region *from = search->region, *to = search->joined;

	to->n_begins += EXCHANGE(from->n_begins, 0);
	to->n_ends += from->n_ends;
	for (size_t i = 0; i < from->n_places; i++) {
		search->owners[to->code->offset + from->places[i]] =
			to - search->marked->regions + 1;
		if (add_place(to, from->places[i]) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int follow(struct search *search, struct marked_region *region)
{
	const struct binary_function *function =
		binary_function_at(search->binary, region->begin->offset);
	int r = go_to(search, region->begin->offset);

	region->code = binary_code_at(search->binary, region->begin->offset);
	search->region = region;
	search->joined = NULL;
	search->start = function ? function->offset : region->code->offset;
	search->end = search->start + (function ? function->size : region->code->size);

	while (r == 0 && search->n_pending > 0)
		r = visit(search, search->pending[--search->n_pending]);
	return r == 0 && search->joined ? join(search) : r;
}

static int compare_by_offset(const void *left, const void *right)
{
	const struct marked_region *a = left, *b = right;

	return COMPARE(a->begin->offset, b->begin->offset);
}

static int compare_by_name(const void *left, const void *right)
{
	const struct marked_region *a = left, *b = right;

	return compare_names(a->begin->name, b->begin->name) ?: compare_by_offset(a, b);
}

static int compare_places(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/*
 * Drops the regions that were joined to another or began within one, and sorts the rest by offset.
 */
static void drop_joined_and_sort(struct marked_code *marked)
{
	size_t n_kept = 0;

	for (size_t i = 0; i < marked->n_regions; i++) {
		struct marked_region region = marked->regions[i];

		if (region.places)
			qsort(region.places, region.n_places, sizeof(uint64_t), compare_places);
		if (region.n_begins > 0)
			marked->regions[n_kept++] = region;
		else
			free(region.places);
	}
	marked->n_regions = n_kept;
	qsort(marked->regions, n_kept, sizeof(*marked->regions), compare_by_offset);
}

int marked_code_find(struct marked_code *marked, const struct binary *binary)
{
	CLEANUP(search_deinit) struct search search = { .binary = binary, .marked = marked };
	const struct markers *markers = &marked->markers;
	const struct binary_code *last;
	int r = markers_scan(&marked->markers, binary);

	if (r < 0 || markers->n_items == 0)
		return r;
	last = &binary->code[binary->n_code - 1];
	search.owners = calloc(last->offset + last->size, sizeof(*search.owners));
	search.is_reached = calloc(markers->n_items, sizeof(*search.is_reached));
	marked->regions = calloc(markers->n_items, sizeof(*marked->regions));
	if (!search.owners || !search.is_reached || !marked->regions)
		return -ENOMEM;

	for (size_t i = 0; i < markers->n_items; i++)
		if (markers->items[i].is_begin)
			marked->regions[marked->n_regions++].begin = &markers->items[i];

	/*
	 * One name at a time, so that a nested region does not overwrite `owners` that are still
	 * needed.
	 */
	qsort(marked->regions, marked->n_regions, sizeof(*marked->regions), compare_by_name);
	for (size_t i = 0; r == 0 && i < marked->n_regions; i++)
		r = follow(&search, &marked->regions[i]);
	drop_joined_and_sort(marked);

	for (size_t i = 0; i < markers->n_items; i++)
		marked->n_stray_ends += !markers->items[i].is_begin && !search.is_reached[i];
	return r;
}

void marked_code_deinit(struct marked_code *marked)
{
	for (size_t i = 0; i < marked->n_regions; i++)
		free(marked->regions[i].places);
	free(marked->regions);
	markers_deinit(&marked->markers);
}
