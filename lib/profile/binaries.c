#include "profile/binaries.h"

#include "base/hash.h"

#define BINARY_SHAPE SHAPE(struct binary_total, sizeof(uint64_t))

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return hash_bytes(text ?: "", strlen(text ?: ""), seed);
}

static struct binary_total describe(struct profile *profile, uint64_t location)
{
	const struct object *object = table_object_at(profile->table, location);
	struct binary_total binary = { .object = object,
				       .path = table_text(profile->table, object->path) };

	if (object->kind != OBJECT_FILE && object->kind != OBJECT_KERNEL &&
	    object->kind != OBJECT_VDSO)
		binary.function = profile_name(profile, profile_function(profile, location));

	if (object->kind == OBJECT_FILE) {
		binary.kind = BINARY_FILE;
	} else if (object_is_jit(object) || binary.function) {
		binary.kind = BINARY_JIT;
	} else {
		binary.kind = BINARY_OTHER;
		if (object->kind == OBJECT_KERNEL)
			binary.path = "[kernel]";
		else
			binary.path = object_module(profile->table, object) ?: "[unknown]";
	}

	if (binary.kind == BINARY_FILE && object->build_id.size > 0)
		binary.key = hash_bytes(object->build_id.bytes, object->build_id.size, 0);
	else if (binary.kind == BINARY_FILE && object->inode)
		binary.key = hash_bytes(object, offsetof(struct object, address), 0);
	else
		binary.key = hash_text(binary.function, hash_text(binary.path, binary.kind + 1));
	return binary;
}

/* Returns the number of the binary at @location, or 0 without memory. */
static uint32_t binary_at(struct binaries *binaries, uint64_t location)
{
	uint32_t *known = &binaries->by_object[location_object(location)], number;
	struct binary_total binary;

	if (*known)
		return *known;
	binary = describe(binaries->profile, location);
	number = set_add(&binaries->set, BINARY_SHAPE, &binary);
	if (number == 0)
		return 0;

	binaries_get(binaries, number)->is_program |= binary.object->is_program;
	/* One object of these kinds may hold several JIT functions, so it cannot be cached. */
	if (binary.object->kind != OBJECT_ANONYMOUS && binary.object->kind != OBJECT_UNKNOWN)
		*known = number;
	return number;
}

bool edge_is_plain(const struct table *table, const struct edge *edge)
{
	enum branch_type type = kind_type(edge->kind);

	return kind_is_taken(edge->kind) &&
	       table_is_kernel(table, edge->from) == table_is_kernel(table, edge->to) &&
	       (type <= BRANCH_RET || type == BRANCH_COND_CALL || type == BRANCH_COND_RET);
}

/* The number of the file at @location, 0 if that is no file, or -ENOMEM. */
static int64_t file_at(struct binaries *binaries, uint64_t location)
{
	if (table_object_at(binaries->profile->table, location)->kind != OBJECT_FILE)
		return 0;
	return (int64_t)binary_at(binaries, location) ?: -ENOMEM;
}

int binaries_init(struct binaries *binaries, struct profile *profile)
{
	const struct table *table = profile->table;

	*binaries = (struct binaries){ profile,
				       .by_object = calloc(table->objects.n, sizeof(uint32_t)) };
	if (!binaries->by_object)
		return -ENOMEM;

	FOR_EACH_ROW (&profile->stacks, row) {
		uint32_t number = binary_at(binaries, table_frame_location(table, row->id));

		if (number == 0)
			return -ENOMEM;
		binaries_get(binaries, number)->n_samples += row->count;
		binaries_get(binaries, number)->cpu_ns += row->weight;
	}
	FOR_EACH_ROW (&profile->edges, row) {
		const struct edge *edge = table_edge(table, row->id);
		int64_t from, to;

		if (!edge_is_plain(table, edge))
			continue;
		from = file_at(binaries, edge->from);
		to = file_at(binaries, edge->to);
		if (from < 0 || to < 0)
			return -ENOMEM;
		if (from > 0)
			binaries_get(binaries, from)->n_branches += row->count;
		if (to > 0 && to != from)
			binaries_get(binaries, to)->n_branches += row->count;
	}
	return 0;
}

static int add_row(struct set *rows, struct binary_row key, uint64_t count, bool mispredicted)
{
	uint32_t number = set_add(rows, BINARY_ROW_SHAPE, &key);
	struct binary_row *row;

	if (number == 0)
		return -ENOMEM;
	row = (struct binary_row *)rows->items + number;
	row->count += count;
	row->n_mispredicted += mispredicted ? count : 0;
	return 0;
}

static uint64_t offset_in(struct binaries *binaries, uint32_t number, uint64_t location)
{
	return file_at(binaries, location) == number ? location_offset(location) : OFFSET_ELSEWHERE;
}

int binaries_rows(struct binaries *binaries, uint32_t number, struct set *rows)
{
	const struct profile *profile = binaries->profile;
	bool is_file = binaries_get(binaries, number)->kind == BINARY_FILE;
	int r = 0;

	FOR_EACH_ROW (&profile->stacks, row) {
		uint64_t location = table_frame_location(profile->table, row->id);
		struct binary_row key = { is_file ? location_offset(location) : 0,
					  .type = N_BRANCH_TYPES };

		if (binary_at(binaries, location) == number)
			r = r ?: add_row(rows, key, row->count, false);
	}
	FOR_EACH_ROW (&profile->edges, row) {
		const struct edge *edge = table_edge(profile->table, row->id);
		struct binary_row key = { .type = kind_type(edge->kind) };

		if (!edge_is_plain(profile->table, edge))
			continue;
		key.from = offset_in(binaries, number, edge->from);
		key.to = offset_in(binaries, number, edge->to);
		key.run = key.to == OFFSET_ELSEWHERE ? 0 : edge->run;
		if (key.from != OFFSET_ELSEWHERE || key.to != OFFSET_ELSEWHERE)
			r = r ?: add_row(rows, key, row->count, edge->kind & KIND_MISPREDICTED);
	}
	return r;
}

void binaries_deinit(struct binaries *binaries)
{
	set_deinit(&binaries->set);
	free(TAKE(binaries->by_object));
}
