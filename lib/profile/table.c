#include "profile/table.h"

#include "elf/demangle.h"

_Static_assert(offsetof(struct object, user) == 80, "a key has implicit padding");
_Static_assert(offsetof(struct series, end_ms) == 48, "a key has implicit padding");
_Static_assert(offsetof(struct edge, hint) == 24, "a key has implicit padding");

/* The sets of a table, and the parts that refer to each; 0 for all. */
static const struct member {
	size_t offset;
	struct set_shape shape;
	unsigned int parts;
} members[] = {
	{ offsetof(struct table, series), SERIES_SHAPE, 0 },
	{ offsetof(struct table, objects), OBJECT_SHAPE, WITH_STACKS | WITH_EDGES },
	{ offsetof(struct table, facts), FACT_SHAPE, WITH_STACKS | WITH_EDGES },
	{ offsetof(struct table, placements), PLACEMENT_SHAPE, WITH_STACKS | WITH_EDGES },
	{ offsetof(struct table, functions), FUNCTION_SHAPE, WITH_STACKS | WITH_EDGES },
	{ offsetof(struct table, revoked), WORD_SHAPE, WITH_STACKS | WITH_EDGES },
	{ offsetof(struct table, sites), WORD_SHAPE, WITH_STACKS | WITH_EDGES },
	{ offsetof(struct table, frames), FRAME_SHAPE, WITH_STACKS | WITH_EDGES },
	{ offsetof(struct table, edges), EDGE_SHAPE, WITH_EDGES },
};

#define FOR_EACH_MEMBER(member) \
	for (const struct member *member = members; member < members + ARRAY_SIZE(members); \
	     member++)

static struct set *set_of(const struct table *table, const struct member *member)
{
	return (struct set *)((char *)table + member->offset);
}

struct table *table_new(void)
{
	CLEANUP(table_freep) struct table *table = calloc(1, sizeof(*table));

	if (!table)
		return NULL;
	FOR_EACH_MEMBER (member)
		if (set_allocate(set_of(table, member), member->shape, 1) < 0)
			return NULL;
	return TAKE(table);
}

void table_free(struct table *table)
{
	if (!table)
		return;
	FOR_EACH_MEMBER (member)
		set_deinit(set_of(table, member));
	for (size_t i = 0; i < table->n_epochs; i++)
		for (enum part part = 0; part < N_PARTS; part++)
			buffer_deinit(&table->epochs[i].parts[part]);
	texts_deinit(&table->texts);
	texts_deinit(&table->names);
	free(table->epochs);
	free(table);
}

static bool copy_buffer(struct buffer *to, const struct buffer *from)
{
	buffer_append(to, from->bytes, from->size);
	return !to->failed;
}

static bool copy_epochs(struct table *copy, const struct table *table, unsigned int parts)
{
	if (RESERVE(copy->epochs, copy->epochs_capacity, table->n_epochs) < 0)
		return false;
	for (size_t i = 0; i < table->n_epochs; i++) {
		struct epoch *epoch = &copy->epochs[copy->n_epochs++];

		*epoch = table->epochs[i];
		memset(epoch->parts, 0, sizeof(epoch->parts));
		for (enum part part = 0; part < N_PARTS; part++)
			if ((part == PART_TOTALS || parts & 1U << part) &&
			    !copy_buffer(&epoch->parts[part], &table->epochs[i].parts[part]))
				return false;
	}
	return true;
}

struct table *table_copy(const struct table *table, unsigned int parts)
{
	CLEANUP(table_freep) struct table *copy = table_new();

	if (!copy || !copy_epochs(copy, table, parts) ||
	    !copy_buffer(&copy->texts.buffer, &table->texts.buffer) ||
	    (parts && !copy_buffer(&copy->names.buffer, &table->names.buffer)))
		return NULL;
	FOR_EACH_MEMBER (member)
		if ((!member->parts || member->parts & parts) &&
		    set_copy(set_of(copy, member), set_of(table, member), member->shape) < 0)
			return NULL;

	copy->measured = table->measured;
	copy->flags = table->flags;
	copy->architecture = table->architecture;
	return TAKE(copy);
}

void table_drop_indexes(struct table *table)
{
	FOR_EACH_MEMBER (member)
		set_drop_index(set_of(table, member));
	set_deinit(&table->texts.known);
	set_deinit(&table->names.known);
}

size_t table_dictionary_bytes(const struct table *table)
{
	size_t n_bytes = texts_bytes(&table->texts) + texts_bytes(&table->names);

	FOR_EACH_MEMBER (member)
		n_bytes += set_bytes(set_of(table, member), member->shape);
	return n_bytes;
}

static uint32_t checked(struct table *table, uint32_t number)
{
	table->failed |= number == 0;
	return number;
}

uint32_t table_add_series(struct table *table, const struct series *series)
{
	uint32_t number = checked(table, set_add(&table->series, SERIES_SHAPE, series));

	if (number && series->end_ms)
		table_series(table, number)->end_ms = series->end_ms;
	return number;
}

uint32_t table_add_object(struct table *table, const struct object *object)
{
	uint32_t number = checked(table, set_add(&table->objects, OBJECT_SHAPE, object));

	if (number && table_object(table, number)->user != object->user)
		table_object(table, number)->user = USER_MANY;
	return number;
}

void table_add_fact(struct table *table, struct fact fact, const char *text)
{
	fact.text = texts_add(&table->texts, text);
	checked(table, set_add(&table->facts, FACT_SHAPE, &fact));
}

uint32_t table_add_site(struct table *table, uint64_t location)
{
	return checked(table, set_add(&table->sites, WORD_SHAPE, &location));
}

uint32_t table_add_frame(struct table *table, uint32_t parent, uint32_t site)
{
	/* Written as two halves, the key would stall the hash's load of it. */
	uint64_t key = parent | (uint64_t)site << 32;
	struct frame frame = {};

	memcpy(&frame, &key, sizeof(key));
	return checked(table, set_add(&table->frames, FRAME_SHAPE, &frame));
}

uint32_t table_add_edge(struct table *table, const struct edge *edge)
{
	return checked(table, set_add(&table->edges, EDGE_SHAPE, edge));
}

void table_add_placement(struct table *table, struct placement placement)
{
	checked(table, set_add(&table->placements, PLACEMENT_SHAPE, &placement));
}

bool table_has_function(const struct table *table, const struct function *function)
{
	return set_find(&table->functions, FUNCTION_SHAPE, function);
}

void table_add_function(struct table *table, struct function function, const char *name)
{
	uint32_t n_before = table->functions.n;
	uint32_t number = checked(table, set_add(&table->functions, FUNCTION_SHAPE, &function));
	uint32_t *id = &table_function(table, number)->name;

	if (number == n_before || (number && name && !name_is_mangled(name) &&
				   name_is_mangled(texts_get(&table->names, *id) ?: "")))
		*id = texts_add(&table->names, name);
}

void table_revoke(struct table *table, uint64_t tag)
{
	checked(table, set_add(&table->revoked, WORD_SHAPE, &tag));
}
