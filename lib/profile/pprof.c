/* Concatenated protocol buffers merge, so each piece is packed as a Profile of its own. */
#include "profile/pprof.h"

#include <limits.h>
#include <zlib.h>

#include "pprof.pb-c.h"
#include "profile/container.h"
#include "profile/frame_name.h"

#define MAPPING_SPACING (UINT64_C(1) << 32)
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define GZIP_CHUNK_BYTES (1 << 16)

struct function_key {
	uint32_t name;
	uint32_t file;
	uint64_t start_line;
};

#define FUNCTION_KEY_SHAPE SHAPE(struct function_key, sizeof(struct function_key))

struct writer {
	ProtobufCBuffer sink;
	struct buffer packed;
	const struct pprof_options *options;
	const struct table *table;
	struct labels labels;

	struct texts texts;
	/* Of ids in `texts`. A string's number here is its index in the file. */
	struct set strings;
	struct set functions;
	uint32_t *label_names; /* By label: a string's index, or 0 until it is needed. */
	uint32_t *mappings;    /* By object: an id, or 0. */
	uint32_t n_mappings;
	bool *has_location; /* By site, whose number is the location's id. */
	uint64_t *stack;
};

static void writer_deinit(struct writer *writer)
{
	buffer_deinit(&writer->packed);
	labels_deinit(&writer->labels);
	texts_deinit(&writer->texts);
	set_deinit(&writer->strings);
	set_deinit(&writer->functions);
	free(writer->label_names);
	free(writer->mappings);
	free(writer->has_location);
	free(writer->stack);
}

static void append(ProtobufCBuffer *sink, size_t size, const uint8_t *data)
{
	buffer_append(&((struct writer *)sink)->packed, data, size);
}

/* Packs a Profile that holds nothing but @item in its list @field. */
#define EMIT(writer, field, item) \
	do { \
		Pprof__Profile piece_ = PPROF__PROFILE__INIT; \
		__typeof__(item) item_ = (item); \
		piece_.n_##field = 1; \
		piece_.field = &item_; \
		pprof__profile__pack_to_buffer(&piece_, &(writer)->sink); \
	} while (0)

static uint32_t add_string(struct writer *writer, const char *text)
{
	uint64_t id = texts_add(&writer->texts, text);
	uint32_t n_before = MAX(writer->strings.n, 1), index;
	CLEANUP(freep) char *copy = NULL;

	if (id == 0 || !text)
		return 0;
	index = set_add(&writer->strings, WORD_SHAPE, &id);
	if (index == n_before && (copy = strdup(text)))
		EMIT(writer, strings, frame_name_clean(copy));
	writer->packed.failed |= index == 0 || (index == n_before && !copy);
	return index;
}

static uint32_t add_function(struct writer *writer, uint32_t name, const struct pprof_line *line)
{
	struct function_key key = { name, add_string(writer, line->file), line->start_line };
	uint32_t n_before = MAX(writer->functions.n, 1);
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = set_add(&writer->functions, FUNCTION_KEY_SHAPE, &key);
	function.name = key.name;
	function.file_name = key.file;
	function.start_line = line->start_line;
	if (function.id == n_before)
		EMIT(writer, functions, &function);
	writer->packed.failed |= function.id == 0;
	return function.id;
}

static uint32_t add_label_name(struct writer *writer, uint32_t label)
{
	CLEANUP(freep) char *name = NULL;

	if (!writer->label_names[label]) {
		name = frame_name(labels_get(&writer->labels, label));
		writer->label_names[label] = add_string(writer, name);
		writer->packed.failed |= !name;
	}
	return writer->label_names[label];
}

/* Returns the id of the mapping of object @number, or 0 for code that is in no file. */
static uint32_t add_mapping(struct writer *writer, uint32_t number)
{
	const struct object *object = table_object(writer->table, number);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	char hex[BUILD_ID_TEXT_SIZE];

	if (writer->mappings[number] || (!object_is_elf(object) && object->build_id.size == 0))
		return writer->mappings[number];

	mapping.id = writer->mappings[number] = ++writer->n_mappings;
	mapping.start = mapping.id * MAPPING_SPACING;
	mapping.limit = mapping.start + MAPPING_SPACING;
	mapping.file_name = add_string(writer, table_text(writer->table, object->path));
	mapping.build_id = add_string(writer, build_id_format(&object->build_id, hex));
	mapping.has_functions = true;
	EMIT(writer, mappings, &mapping);
	return mapping.id;
}

static void add_location(struct writer *writer, uint32_t site)
{
	const struct pprof_options *options = writer->options;
	uint64_t where = *table_site(writer->table, site);
	struct place place = labels_find(&writer->labels, where);
	bool is_named = place.function && place.function->rank != RANK_BOUNDS;
	Pprof__Line lines[PPROF_LINES_MAX], *pointers[PPROF_LINES_MAX];
	Pprof__Location location = PPROF__LOCATION__INIT;
	struct pprof_line found[PPROF_LINES_MAX];
	size_t n = options->find_lines ? options->find_lines(options->context, where, found) : 0;

	if (n == 0)
		found[n++] = (struct pprof_line){};
	for (size_t i = 0; i < n; i++) {
		uint32_t name = i == n - 1 && (is_named || !found[i].function)
					? add_label_name(writer, place.label)
					: add_string(writer, found[i].function ?: "[inlined]");

		pprof__line__init(&lines[i]);
		lines[i].function_id = add_function(writer, name, &found[i]);
		lines[i].line = found[i].line;
		pointers[i] = &lines[i];
	}

	location.id = site;
	location.mapping_id = add_mapping(writer, location_object(where));
	if (location.mapping_id)
		location.address = location.mapping_id * MAPPING_SPACING + location_offset(where);
	location.n_lines = n;
	location.lines = pointers;
	EMIT(writer, locations, &location);
}

static void add_samples(struct writer *writer, const struct rows *stacks, Pprof__Label **labels,
			size_t n_labels)
{
	const struct table *table = writer->table;

	FOR_EACH_ROW (stacks, row) {
		Pprof__Sample sample = PPROF__SAMPLE__INIT;
		int64_t values[] = { (int64_t)row->count, (int64_t)row->weight };

		for (uint32_t frame = row->id; frame && sample.n_location_ids < TABLE_DEPTH_MAX;
		     frame = table_frame(table, frame)->parent)
			writer->stack[sample.n_location_ids++] = table_frame(table, frame)->site;
		sample.location_ids = writer->stack;
		sample.n_values = table->measured & MEASURED_CPU_NS ? 2 : 1;
		sample.values = values;
		sample.n_labels = n_labels;
		sample.labels = labels;
		EMIT(writer, samples, &sample);

		for (size_t i = 0; i < sample.n_location_ids; i++)
			writer->has_location[writer->stack[i]] = true;
	}
}

static void add_series(struct writer *writer, const struct series_stacks *item)
{
	const struct table *table = writer->table;
	const struct series *series = table_series(table, item->series);
	char container[CONTAINER_ID_SIZE];
	const char *const pairs[][2] = {
		{ "program", table_text(table, series->comm) },
		{ "thread", table_text(table, series->thread) },
		{ "cgroup", table_text(table, series->cgroup) },
		{ "unit", table_text(table, series->unit) },
		{ "container", container_of_cgroup(table_text(table, series->cgroup), container) },
	};
	Pprof__Label labels[ARRAY_SIZE(pairs)], *pointers[ARRAY_SIZE(pairs)];
	size_t n = 0;

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		if (!pairs[i][1])
			continue;
		pprof__label__init(&labels[i]);
		labels[i].key = add_string(writer, pairs[i][0]);
		labels[i].value = add_string(writer, pairs[i][1]);
		pointers[n++] = &labels[i];
	}
	add_samples(writer, &item->stacks, pointers, n);
}

static void add_header(struct writer *writer, const struct counts *total)
{
	const struct span *range = &writer->options->range;
	Pprof__ValueType samples = PPROF__VALUE_TYPE__INIT, cpu = PPROF__VALUE_TYPE__INIT;
	Pprof__ValueType *types[] = { &samples, &cpu };
	Pprof__Profile header = PPROF__PROFILE__INIT;
	bool has_cpu = writer->table->measured & MEASURED_CPU_NS;

	EMIT(writer, strings, (char *)"");
	samples.type = add_string(writer, "samples");
	samples.unit = add_string(writer, "count");
	cpu.type = add_string(writer, "cpu");
	cpu.unit = add_string(writer, "nanoseconds");

	header.n_sample_types = 1 + has_cpu;
	header.sample_types = types;
	header.time_ns = (int64_t)(range->start_ms * NS_PER_MS);
	header.duration_ns = (int64_t)((range->end_ms - range->start_ms) * NS_PER_MS);
	header.period_type = types[has_cpu];
	header.period =
		has_cpu ? (int64_t)(total->of[COUNT_CPU_NS] / MAX(counts_all_samples(total), 1))
			: 1;
	pprof__profile__pack_to_buffer(&header, &writer->sink);
}

/* pprof takes the first mapping for the program's. It is the one with the most samples. */
static void add_main_mapping(struct writer *writer, const struct rows *stacks)
{
	const struct table *table = writer->table;
	CLEANUP(freep) uint64_t *counts = calloc(table->objects.n, sizeof(*counts));
	uint32_t best = 0;

	if (!counts)
		return;
	FOR_EACH_ROW (stacks, row) {
		uint32_t object = location_object(table_frame_location(table, row->id));

		counts[object] += table_object(table, object)->is_program ? row->count : 0;
		best = counts[object] > counts[best] ? object : best;
	}
	add_mapping(writer, best);
}

static int compare_sites(const void *a, const void *b, void *table)
{
	return COMPARE(*table_site(table, *(const uint32_t *)a),
		       *table_site(table, *(const uint32_t *)b));
}

static void add_locations(struct writer *writer, struct table *table)
{
	CLEANUP(freep) uint32_t *sites = calloc(table->sites.n, sizeof(*sites));
	size_t n = 0;

	writer->packed.failed |= !sites;
	if (!sites)
		return;
	for (uint32_t site = 1; site < table->sites.n; site++)
		if (writer->has_location[site])
			sites[n++] = site;
	qsort_r(sites, n, sizeof(*sites), compare_sites, table);
	for (size_t i = 0; i < n; i++)
		add_location(writer, sites[i]);
}

static int gzip(const struct buffer *in, struct buffer *out)
{
	z_stream stream = { .next_in = in->bytes };
	int r = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
			     Z_DEFAULT_STRATEGY);

	while (r == Z_OK && (stream.next_out = buffer_room(out, GZIP_CHUNK_BYTES))) {
		size_t left = in->size - stream.total_in;

		stream.avail_in = MIN(left, UINT_MAX);
		stream.avail_out = GZIP_CHUNK_BYTES;
		r = deflate(&stream, left <= UINT_MAX ? Z_FINISH : Z_NO_FLUSH);
		out->size += GZIP_CHUNK_BYTES - stream.avail_out;
	}
	deflateEnd(&stream);
	return r == Z_STREAM_END ? 0 : -ENOMEM;
}

int pprof_write(struct breakdown *breakdown, const struct pprof_options *options,
		struct buffer *out)
{
	struct profile *profile = &breakdown->profile;
	const struct table *table = profile->table;
	CLEANUP(writer_deinit)
	struct writer writer = {
		.sink.append = append,
		.options = options,
		.table = table,
		/* There are no more labels than sites. */
		.label_names = calloc(table->sites.n + 1, sizeof(uint32_t)),
		.mappings = calloc(table->objects.n, sizeof(uint32_t)),
		.has_location = calloc(table->sites.n, sizeof(bool)),
		.stack = calloc(TABLE_DEPTH_MAX, sizeof(uint64_t)),
	};

	if (!writer.label_names || !writer.mappings || !writer.has_location || !writer.stack ||
	    labels_init(&writer.labels, profile) < 0)
		return -ENOMEM;

	add_header(&writer, &profile->total);
	add_main_mapping(&writer, &profile->stacks);
	for (size_t i = 0; i < breakdown->n; i++)
		add_series(&writer, &breakdown->items[i]);
	add_locations(&writer, profile->table);

	if (writer.packed.failed || writer.texts.buffer.failed || writer.labels.failed)
		return -ENOMEM;
	return gzip(&writer.packed, out);
}
