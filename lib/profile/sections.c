#include "profile/sections.h"

#include "profile/epoch.h"

/* What limits a field's value. See highest_value(). */
enum bound {
	BOUND_NONE,
	BOUND_TIME,
	BOUND_TEXT,
	BOUND_NAME,
	BOUND_SERIES,
	BOUND_OBJECT,
	BOUND_LOCATION,
	BOUND_OBJECT_KIND,
	BOUND_BUILD_ID,
	BOUND_RANK,
};

struct field {
	size_t offset;
	size_t size; /* 0 ends a list. */
	enum bound bound;
};

#define FIELD(type, name, bound) \
	{ \
		offsetof(struct type, name), sizeof(((struct type *)NULL)->name), bound \
	}
#define BUILD_ID_PIECE(first, size) \
	{ \
		offsetof(struct object, build_id.bytes[first]), size \
	}

/* The small sets are stored field by field, each value as its difference from the one before. */
static const struct record_set {
	enum section section;
	size_t offset;
	struct set_shape shape;
	struct field fields[16];
} record_sets[] = {
	{ SECTION_SERIES,
	  offsetof(struct table, series),
	  SERIES_SHAPE,
	  {
		  FIELD(series, start_ms, BOUND_TIME),
		  FIELD(series, run_ms, BOUND_TIME),
		  FIELD(series, end_ms, BOUND_TIME),
		  FIELD(series, pid, BOUND_NONE),
		  FIELD(series, uid, BOUND_NONE),
		  FIELD(series, owner, BOUND_NONE),
		  FIELD(series, comm, BOUND_TEXT),
		  FIELD(series, thread, BOUND_TEXT),
		  FIELD(series, exe, BOUND_TEXT),
		  FIELD(series, cgroup, BOUND_TEXT),
		  FIELD(series, unit, BOUND_TEXT),
	  } },
	{ SECTION_OBJECTS,
	  offsetof(struct table, objects),
	  OBJECT_SHAPE,
	  {
		  FIELD(object, kind, BOUND_OBJECT_KIND),
		  FIELD(object, is_program, BOUND_NONE),
		  FIELD(object, path, BOUND_TEXT),
		  FIELD(object, device, BOUND_NONE),
		  FIELD(object, inode, BOUND_NONE),
		  FIELD(object, ctime_ns, BOUND_NONE),
		  FIELD(object, address, BOUND_NONE),
		  FIELD(object, scope, BOUND_NONE),
		  FIELD(object, entry, BOUND_NONE),
		  FIELD(object, pid, BOUND_NONE),
		  FIELD(object, build_id.size, BOUND_BUILD_ID),
		  BUILD_ID_PIECE(0, 8),
		  BUILD_ID_PIECE(8, 8),
		  BUILD_ID_PIECE(16, 4),
		  FIELD(object, user, BOUND_NONE),
	  } },
	{ SECTION_FACTS,
	  offsetof(struct table, facts),
	  FACT_SHAPE,
	  {
		  FIELD(fact, location, BOUND_LOCATION),
		  FIELD(fact, kind, BOUND_NONE),
		  FIELD(fact, number, BOUND_NONE),
		  FIELD(fact, text, BOUND_TEXT),
	  } },
	{ SECTION_PLACEMENTS,
	  offsetof(struct table, placements),
	  PLACEMENT_SHAPE,
	  {
		  FIELD(placement, series, BOUND_SERIES),
		  FIELD(placement, object, BOUND_OBJECT),
		  FIELD(placement, address, BOUND_NONE),
	  } },
	{ SECTION_FUNCTIONS,
	  offsetof(struct table, functions),
	  FUNCTION_SHAPE,
	  {
		  FIELD(function, location, BOUND_LOCATION),
		  FIELD(function, size, BOUND_NONE),
		  FIELD(function, rank, BOUND_RANK),
		  FIELD(function, scope, BOUND_NONE),
		  FIELD(function, tag, BOUND_NONE),
		  FIELD(function, name, BOUND_NAME),
	  } },
	{ SECTION_REVOKED, offsetof(struct table, revoked), WORD_SHAPE, { { 0, 8 } } },
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields are copied as low bytes");

static struct set *set_of(const struct table *table, const struct record_set *records)
{
	return (struct set *)((char *)table + records->offset);
}

static void *field_of(const struct table *table, const struct record_set *records,
		      const struct field *field, size_t index)
{
	return (char *)set_of(table, records)->items + index * records->shape.item_size +
	       field->offset;
}

static void encode_records(const struct table *table, const struct record_set *records,
			   struct buffer *out)
{
	size_t n = set_of(table, records)->n;

	buffer_varint(out, n - 1);
	for (const struct field *field = records->fields; field->size; field++) {
		uint64_t last = 0;

		for (size_t i = 1; i < n; i++) {
			uint64_t value = 0;

			memcpy(&value, field_of(table, records, field, i), field->size);
			buffer_varint(out, zigzag(value - EXCHANGE(last, value)));
		}
	}
}

static uint64_t highest_value(const struct table *table, enum bound bound)
{
	const uint64_t highest[] = {
		[BOUND_NONE] = UINT64_MAX,
		[BOUND_TIME] = TIME_MAX_MS,
		[BOUND_TEXT] = MAX(table->texts.buffer.size, 1) - 1,
		[BOUND_NAME] = MAX(table->names.buffer.size, 1) - 1,
		[BOUND_SERIES] = table->series.n - 1,
		[BOUND_OBJECT] = table->objects.n - 1,
		[BOUND_LOCATION] = location_make(table->objects.n - 1, UINT32_MAX),
		[BOUND_OBJECT_KIND] = N_OBJECT_KINDS - 1,
		[BOUND_BUILD_ID] = BUILD_ID_MAX,
		[BOUND_RANK] = N_RANKS - 1,
	};

	return highest[bound];
}

/* Reads a set's size, and allocates it. Each item takes at least @item_bytes of what is left. */
static int allocate(struct set *set, struct set_shape shape, struct bytes *in, size_t item_bytes)
{
	uint64_t n = bytes_below(in, in->left / item_bytes + 1);

	return in->overrun ? -EBADMSG : set_allocate(set, shape, n + 1);
}

static int decode_records(struct table *table, const struct record_set *records, struct bytes in)
{
	struct set *set = set_of(table, records);
	size_t n_fields = 1;
	int r;

	while (records->fields[n_fields].size)
		n_fields++;
	r = allocate(set, records->shape, &in, n_fields);

	for (const struct field *field = records->fields; r == 0 && field->size; field++) {
		uint64_t value = 0, highest = highest_value(table, field->bound);

		for (size_t i = 1; i < set->n; i++) {
			value += unzigzag(bytes_varint(&in));
			if (value > highest)
				return -EBADMSG;
			memcpy(field_of(table, records, field, i), &value, field->size);
		}
	}
	return in.overrun ? -EBADMSG : r;
}

static int decode_texts(struct texts *texts, struct buffer *section)
{
	if (section->size > 0 && section->bytes[section->size - 1] != '\0')
		return -EBADMSG;
	texts->buffer = EXCHANGE(*section, (struct buffer){});
	return 0;
}

/* A location is stored as its distance from the last one in the same object. */
struct trail {
	uint32_t object;
	uint32_t n_objects;
	uint32_t offsets[];
};

static struct trail *trail_new(const struct table *table)
{
	struct trail *trail = calloc(1, sizeof(*trail) + table->objects.n * sizeof(uint32_t));

	if (trail)
		trail->n_objects = table->objects.n;
	return trail;
}

#define LOCATION_MAX_BYTES (2 * VARINT_MAX_BYTES)

/* Returns the end of what it wrote. */
static inline uint8_t *put_location(struct trail *trail, uint64_t location, uint8_t *to)
{
	uint32_t object = location_object(location), offset = location_offset(location);
	int32_t distance = offset - EXCHANGE(trail->offsets[object], offset);
	bool moves = EXCHANGE(trail->object, object) != object;

	to = varint_put(to, 2 * zigzag(distance) + moves);
	return moves ? varint_put(to, object) : to;
}

static inline uint64_t get_location(struct trail *trail, struct bytes *in)
{
	uint64_t word = bytes_varint(in);

	if (word % 2)
		trail->object = bytes_below(in, trail->n_objects);
	return location_make(trail->object, trail->offsets[trail->object] += unzigzag(word / 2));
}

/*
 * A parent that is the previous frame, and a site that is the next new one, are each stored as 0.
 */
static void encode_stacks(const struct table *table, struct trail *trail, struct buffer *sections)
{
	uint32_t newest_site = 0;

	buffer_varint(&sections[SECTION_SITES], table->sites.n - 1);
	for (uint32_t i = 1; i < table->sites.n; i++) {
		uint8_t *to = buffer_room(&sections[SECTION_SITES], LOCATION_MAX_BYTES);

		if (to)
			buffer_end_at(&sections[SECTION_SITES],
				      put_location(trail, *table_site(table, i), to));
	}

	buffer_varint(&sections[SECTION_FRAME_PARENTS], table->frames.n - 1);
	for (uint32_t i = 1; i < table->frames.n; i++) {
		const struct frame *frame = table_frame(table, i);

		buffer_varint(&sections[SECTION_FRAME_PARENTS],
			      frame->parent == i - 1 ? 0 : frame->parent + 1);
		buffer_varint(&sections[SECTION_FRAME_SITES],
			      frame->site == newest_site + 1 ? 0 : frame->site + 1);
		newest_site = MAX(newest_site, frame->site);
	}
}

static int decode_frames(struct table *table, struct bytes parents, struct bytes sites)
{
	int r = allocate(&table->frames, FRAME_SHAPE, &parents, 1);
	uint32_t newest_site = 0;

	for (uint32_t i = 1; r == 0 && i < table->frames.n; i++) {
		struct frame *frame = table_frame(table, i);

		frame->parent = (bytes_below(&parents, i + 1) ?: i) - 1;
		frame->site = (bytes_below(&sites, table->sites.n + 1) ?: newest_site + 2) - 1;
		newest_site = MAX(newest_site, frame->site);

		/* Nothing is added to this table, so the hint is free to hold the depth. */
		frame->hint = table_frame(table, frame->parent)->hint + 1;
		if (frame->site >= table->sites.n || frame->hint > TABLE_DEPTH_MAX)
			return -EBADMSG;
	}
	return parents.overrun || sites.overrun ? -EBADMSG : r;
}

static int decode_stacks(struct table *table, struct trail *trail, const struct buffer *sections)
{
	struct bytes sites = buffer_bytes(&sections[SECTION_SITES]);
	int r = allocate(&table->sites, WORD_SHAPE, &sites, 1);

	for (uint32_t i = 1; r == 0 && i < table->sites.n; i++)
		*table_site(table, i) = get_location(trail, &sites);
	if (sites.overrun)
		return -EBADMSG;
	return r
		       ?: decode_frames(table, buffer_bytes(&sections[SECTION_FRAME_PARENTS]),
					buffer_bytes(&sections[SECTION_FRAME_SITES]));
}

/* Appends the edges from @first to before @end. */
static void encode_some_edges(const struct edge *first, const struct edge *end, struct trail *trail,
			      struct buffer *sections)
{
	size_t size = (end - first) * LOCATION_MAX_BYTES;
	uint8_t *kinds = buffer_room(&sections[SECTION_EDGE_KINDS], size);
	uint8_t *sources = buffer_room(&sections[SECTION_EDGE_SOURCES], size);
	uint8_t *targets = buffer_room(&sections[SECTION_EDGE_TARGETS], size);
	uint8_t *runs = buffer_room(&sections[SECTION_EDGE_RUNS], size);
	uint8_t *contexts = buffer_room(&sections[SECTION_EDGE_CONTEXTS], size);

	if (!kinds || !sources || !targets || !runs || !contexts)
		return;
	for (const struct edge *edge = first; edge < end; edge++) {
		kinds = varint_put(kinds, edge->kind);
		sources = put_location(trail, edge->from, sources);
		targets = put_location(trail, edge->to, targets);
		runs = varint_put(runs, edge->run);
		contexts = varint_put(contexts, zigzag((uint64_t)edge->context - edge[-1].context));
	}
	buffer_end_at(&sections[SECTION_EDGE_KINDS], kinds);
	buffer_end_at(&sections[SECTION_EDGE_SOURCES], sources);
	buffer_end_at(&sections[SECTION_EDGE_TARGETS], targets);
	buffer_end_at(&sections[SECTION_EDGE_RUNS], runs);
	buffer_end_at(&sections[SECTION_EDGE_CONTEXTS], contexts);
}

static void encode_edges(const struct table *table, struct trail *trail, struct buffer *sections)
{
	const uint32_t n_at_once = 256;

	buffer_varint(&sections[SECTION_EDGE_KINDS], table->edges.n - 1);
	for (uint32_t i = 1; i < table->edges.n; i += n_at_once)
		encode_some_edges(table_edge(table, i),
				  table_edge(table, MIN(i + n_at_once, table->edges.n)), trail,
				  sections);
}

static int decode_edges(struct table *table, struct trail *trail, const struct buffer *sections)
{
	struct bytes kinds = buffer_bytes(&sections[SECTION_EDGE_KINDS]);
	struct bytes sources = buffer_bytes(&sections[SECTION_EDGE_SOURCES]);
	struct bytes targets = buffer_bytes(&sections[SECTION_EDGE_TARGETS]);
	struct bytes runs = buffer_bytes(&sections[SECTION_EDGE_RUNS]);
	struct bytes contexts = buffer_bytes(&sections[SECTION_EDGE_CONTEXTS]);
	int r = allocate(&table->edges, EDGE_SHAPE, &kinds, 1);
	uint32_t context = 0;

	for (uint32_t i = 1; r == 0 && i < table->edges.n; i++) {
		struct edge *edge = table_edge(table, i);
		unsigned int kind = bytes_below(&kinds, 1 << KIND_BITS);
		unsigned int run = bytes_below(&runs, EDGE_RUN_MAX + 1);

		edge_set_kind_and_run(edge, kind, run);
		edge->from = get_location(trail, &sources);
		edge->to = get_location(trail, &targets);
		edge->context = context += unzigzag(bytes_varint(&contexts));
		if (kind_type(kind) >= N_BRANCH_TYPES || context >= table->frames.n)
			return -EBADMSG;
	}
	if (kinds.overrun || sources.overrun || targets.overrun || runs.overrun || contexts.overrun)
		return -EBADMSG;
	return r;
}

void sections_encode(const struct table *table, struct buffer sections[N_SECTIONS])
{
	CLEANUP(freep) struct trail *trail = trail_new(table);

	buffer_append(&sections[SECTION_TEXTS], table->texts.buffer.bytes,
		      table->texts.buffer.size);
	buffer_append(&sections[SECTION_NAMES], table->names.buffer.bytes,
		      table->names.buffer.size);
	for (size_t i = 0; i < ARRAY_SIZE(record_sets); i++)
		encode_records(table, &record_sets[i], &sections[record_sets[i].section]);

	if (!trail) {
		sections[SECTION_SITES].failed = true;
		return;
	}
	encode_stacks(table, trail, sections);
	encode_edges(table, trail, sections);
}

int sections_decode(struct table *table, struct buffer sections[N_SECTIONS], unsigned int parts)
{
	CLEANUP(freep) struct trail *trail = NULL;
	int r = decode_texts(&table->texts, &sections[SECTION_TEXTS])
			?: decode_texts(&table->names, &sections[SECTION_NAMES]);

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(record_sets); i++)
		if (record_sets[i].section < sections_needed(parts))
			r = decode_records(table, &record_sets[i],
					   buffer_bytes(&sections[record_sets[i].section]));
	if (r < 0 || sections_needed(parts) <= SECTION_SITES)
		return r;

	trail = trail_new(table);
	r = trail ? decode_stacks(table, trail, sections) : -ENOMEM;
	return r == 0 && parts & WITH_EDGES ? decode_edges(table, trail, sections) : r;
}
