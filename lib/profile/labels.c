#include "profile/labels.h"

#include "profile/stack_end.h"

struct label_key {
	uint32_t name; /* Equal names have one id in a table. */
	uint32_t module;
	uint32_t offset;
	uint32_t flags;
};

struct first_function {
	uint32_t object;
	uint32_t name;

	uint32_t function;
};

#define KEY_SHAPE SHAPE(struct label_key, sizeof(struct label_key))
#define FIRST_SHAPE SHAPE(struct first_function, offsetof(struct first_function, function))

static int find_shared_names(struct labels *labels)
{
	const struct table *table = labels->profile->table;
	CLEANUP(set_deinit) struct set firsts = {};

	for (uint32_t i = 1; i < table->functions.n; i++) {
		const struct function *function = table_function(table, i);
		struct first_function first = { location_object(function->location), function->name,
						i };
		uint32_t number;

		if (function->rank < RANK_PRIVATE_SYMBOL)
			continue;
		number = set_add(&firsts, FIRST_SHAPE, &first);
		if (number == 0)
			return -ENOMEM;
		first = ((struct first_function *)firsts.items)[number];
		if (table_function(table, first.function)->location != function->location)
			labels->is_shared[i] = labels->is_shared[first.function] = true;
	}
	return 0;
}

int labels_init(struct labels *labels, struct profile *profile)
{
	const struct table *table = profile->table;

	*labels = (struct labels){
		.profile = profile,
		.items = calloc(1, sizeof(*labels->items)),
		.n = 1,
		.capacity = 1,
		.by_function = calloc(table->functions.n, sizeof(uint32_t)),
		.by_object = calloc(table->objects.n, sizeof(uint32_t)),
		.is_shared = calloc(table->functions.n, sizeof(bool)),
	};
	if (!labels->items || !labels->by_function || !labels->by_object || !labels->is_shared)
		return -ENOMEM;
	return find_shared_names(labels);
}

void labels_deinit(struct labels *labels)
{
	for (uint32_t i = 1; labels->items && i < labels->n; i++)
		if (labels->items[i].is_nameless)
			free((char *)labels->items[i].name);
	free(labels->items);
	texts_deinit(&labels->modules);
	set_deinit(&labels->keys);
	free(labels->by_function);
	free(labels->by_object);
	free(labels->is_shared);
	*labels = (struct labels){};
}

static char *spell_place(struct labels *labels, const char *module, uint32_t offset)
{
	char *text;

	if (asprintf(&text, "%s+0x%x", module ?: "", offset) >= 0)
		return text;
	labels->failed = true;
	return NULL;
}

/* @name is an id among the table's names, or the offset of a function that has none. */
static uint32_t intern(struct labels *labels, struct label label, uint32_t name)
{
	struct label_key key = { name, texts_add(&labels->modules, label.module), label.offset,
				 label.jit | label.is_mark << 1 | label.is_kernel << 2 |
					 label.is_nameless << 3 };
	uint32_t number = 0;

	if (RESERVE(labels->items, labels->capacity, labels->n + 1) == 0 &&
	    !labels->modules.buffer.failed)
		number = set_add(&labels->keys, KEY_SHAPE, &key);
	if (number == labels->n && label.is_nameless)
		label.name = spell_place(labels, label.module, name);
	if (number == labels->n)
		labels->items[labels->n++] = label;
	labels->failed |= number == 0;
	return number;
}

static uint32_t describe(struct labels *labels, const struct object *object, uint32_t number)
{
	const struct table *table = labels->profile->table;
	const struct function *function = table_function(table, number);
	struct label label = {
		.name = texts_get(&table->names, function->name),
		.module = object_module(table, object),
		.jit = object_is_jit(object) || (number && function->rank == RANK_PERF_MAP),
		.is_kernel = object->kind == OBJECT_KERNEL,
		.is_shared = labels->is_shared[number],
		.is_nameless = number && function->rank == RANK_BOUNDS,
	};

	if (label.jit && !label.module)
		label.module = "[jit]";
	if (label.is_shared)
		label.offset = location_offset(function->location);
	return intern(labels, label,
		      label.is_nameless ? location_offset(function->location) : function->name);
}

struct place labels_find(struct labels *labels, uint64_t location)
{
	const struct table *table = labels->profile->table;
	const struct object *object = table_object_at(table, location);
	uint32_t number, *label;

	if (object->kind == OBJECT_MARK) {
		struct label mark = { stack_end_frame(location_offset(location)), .is_mark = true };

		return (struct place){ intern(labels, mark, location_offset(location)) };
	}

	number = names_find(&labels->profile->names, location);
	label = number ? &labels->by_function[number]
		       : &labels->by_object[location_object(location)];
	*label = *label ?: describe(labels, object, number);
	return (struct place){ *label, number ? table_function(table, number) : NULL };
}

bool label_matches(const struct label *label, const char *function, const char *module)
{
	const char *rest = function ? skip_prefix(label->name ?: "", function) : "";

	return rest && (*rest == '\0' || (*rest == '(' && *function)) &&
	       (!module || streq(label->module ?: "", module));
}
