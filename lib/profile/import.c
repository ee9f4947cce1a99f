#include "profile/import.h"

int import_init(struct import *import)
{
	const struct table *source = import->source;

	import->objects = calloc(source->objects.n, sizeof(uint32_t));
	import->sites = calloc(source->sites.n, sizeof(uint32_t));
	import->frames = calloc(source->frames.n, sizeof(uint32_t));
	import->edges = calloc(source->edges.n, sizeof(uint32_t));
	return import->objects && import->sites && import->frames && import->edges ? 0 : -ENOMEM;
}

void import_deinit(struct import *import)
{
	free(import->objects);
	free(import->sites);
	free(import->frames);
	free(import->edges);
}

uint32_t import_text(struct import *import, uint32_t id)
{
	struct imported_text *text = &import->texts[id % IMPORTED_TEXTS];

	if (EXCHANGE(text->source, id) != id)
		text->target = texts_add(&import->target->texts, table_text(import->source, id));
	return text->target;
}

uint32_t import_series(struct import *import, struct series series)
{
	series.comm = import_text(import, series.comm);
	series.thread = import_text(import, series.thread);
	series.exe = import_text(import, series.exe);
	series.cgroup = import_text(import, series.cgroup);
	series.unit = import_text(import, series.unit);
	return table_add_series(import->target, &series);
}

static bool is_hidden(const struct import *import, uint64_t location)
{
	return import->rules.hides_kernel && table_is_kernel(import->source, location);
}

/* The source's object as the target has it, but for its path. */
static struct object translate_object(const struct import *import, uint32_t number)
{
	struct object object = *table_object(import->source, number);

	if (object.kind == OBJECT_KERNEL && import->rules.hides_kernel_address)
		object.address = 0;
	return object;
}

static uint32_t import_object(struct import *import, uint32_t number)
{
	struct object object = translate_object(import, number);

	if (is_hidden(import, location_make(number, 0)))
		object = (struct object){ .kind = OBJECT_KERNEL,
					  .path = texts_add(&import->target->texts, "[kernel]") };
	else
		object.path = import_text(import, object.path);
	return import->objects[number] = table_add_object(import->target, &object);
}

static inline uint64_t import_location(struct import *import, uint64_t location)
{
	uint32_t number = location_object(location);

	return location_make(import->objects[number] ?: import_object(import, number),
			     is_hidden(import, location) ? 0 : location_offset(location));
}

static uint32_t import_site(struct import *import, uint32_t site)
{
	if (!import->sites[site])
		import->sites[site] = table_add_site(
			import->target, import_location(import, *table_site(import->source, site)));
	return import->sites[site];
}

/* It recurses no deeper than TABLE_DEPTH_MAX. */
uint32_t import_frame(struct import *import, uint32_t frame)
{
	const struct frame *original = table_frame(import->source, frame);
	uint32_t parent, site;

	if (frame == 0 || import->frames[frame])
		return import->frames[frame];

	parent = import->frames[original->parent] ?: import_frame(import, original->parent);
	site = import_site(import, original->site);
	if (import->rules.hides_kernel && parent &&
	    table_frame(import->target, parent)->site == site &&
	    is_hidden(import, table_frame_location(import->source, frame)))
		return import->frames[frame] = parent;
	return import->frames[frame] = table_add_frame(import->target, parent, site);
}

uint32_t import_edge(struct import *import, uint32_t number)
{
	struct edge edge;

	if (import->edges[number])
		return import->edges[number];

	edge = *table_edge(import->source, number);
	if (is_hidden(import, edge.to))
		edge.run = 0;
	edge.from = import_location(import, edge.from);
	edge.to = import_location(import, edge.to);
	if (edge.context)
		edge.context =
			import->rules.drops_contexts ? 0 : import_frame(import, edge.context);
	return import->edges[number] = table_add_edge(import->target, &edge);
}

static uint32_t find_object(const struct import *import, uint32_t number)
{
	struct object object = translate_object(import, number);

	object.path = texts_find(&import->target->texts, table_text(import->source, object.path));
	return set_find(&import->target->objects, OBJECT_SHAPE, &object);
}

static bool is_wanted(const struct import *import, uint64_t location)
{
	return import->objects[location_object(location)] && !is_hidden(import, location);
}

void import_functions(struct import *import)
{
	const struct table *source = import->source;

	for (uint32_t i = 1; source->n_epochs == 0 && i < source->objects.n; i++)
		import->objects[i] = import->objects[i] ?: find_object(import, i);

	for (uint32_t i = 1; i < source->functions.n; i++) {
		struct function function = *table_function(source, i);

		if (!is_wanted(import, function.location) ||
		    (function.scope == SCOPE_ROOT && import->rules.hides_kernel))
			continue;
		function.location = import_location(import, function.location);
		table_add_function(import->target, function,
				   texts_get(&source->names, function.name));
	}
	for (uint32_t i = 1; i < source->facts.n; i++) {
		struct fact fact = *table_fact(source, i);

		if (!is_wanted(import, fact.location))
			continue;
		fact.location = import_location(import, fact.location);
		table_add_fact(import->target, fact, table_text(source, fact.text));
	}
	for (uint32_t i = 1; i < source->revoked.n; i++)
		table_revoke(import->target, *table_tag(source, i));
}

int import_names(struct table *target, const struct table *source)
{
	CLEANUP(import_deinit) struct import import = { target, source };

	if (import_init(&import) < 0)
		return -ENOMEM;
	for (uint32_t i = 1; i < source->objects.n; i++)
		import_object(&import, i);
	import_functions(&import);
	return table_has_failed(target) ? -ENOMEM : 0;
}
