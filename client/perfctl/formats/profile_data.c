#include "perfctl/formats/profile_data.h"

int profile_data_load(struct profile_data *data, unsigned int parts, bool keeps_contexts)
{
	CLEANUP(merge_deinit) struct merge merge = {};
	struct bytes file = buffer_bytes(&data->file);
	struct block_source block;
	const struct merge_rules rules = {
		.parts = parts,
		.widens = true,
		.weighs_stacks = true,
		.import.drops_contexts = !keeps_contexts,
		.project = parts & WITH_EDGES ? project_to_one : project_to_labels,
	};
	int r = recording_file_read_header(&file, &data->header) ?: merge_init(&merge, rules);

	while (r == 0 && (r = recording_file_next_block(&file, &block)) > 0)
		r = merge_add_block(&merge, block);
	return r ?: breakdown_init(&data->breakdown, &merge)
		 ?: binaries_init(&data->binaries, &data->breakdown.profile);
}

void profile_data_deinit(struct profile_data *data)
{
	buffer_deinit(&data->file);
	free(data->header.spans);
	binaries_deinit(&data->binaries);
	breakdown_deinit(&data->breakdown);
	image_deinit(&data->image);
	free(data->is_in_image);
	arcs_deinit(&data->branches);
	arcs_deinit(&data->samples);
	*data = (struct profile_data){};
}

/* As in a perf.data without build ids, or for a file that perfd could not open. */
static bool has_only_a_name(const struct object *object)
{
	return object->build_id.size == 0 && !object->inode;
}

bool object_is_image(const struct table *table, const struct object *object,
		     const struct image *image)
{
	char hex[BUILD_ID_TEXT_SIZE];

	if (object->kind != OBJECT_FILE && object->kind != OBJECT_KERNEL)
		return false;
	if (object->build_id.size > 0)
		return binary_has_build_id(image->binary, build_id_format(&object->build_id, hex));
	if (object->kind == OBJECT_KERNEL)
		return false;
	if (has_only_a_name(object))
		return streq(basename(table_text(table, object->path) ?: ""),
			     basename(image->path));
	return object->device == image->stat.st_dev && object->inode == image->stat.st_ino &&
	       object->ctime_ns == timespec_ns(image->stat.st_ctim);
}

uint64_t profile_data_offset(const struct profile_data *data, uint64_t location)
{
	uint64_t offset = data->kernel_offset + location_offset(location);

	return data->is_in_image[location_object(location)] &&
			       image_segment_at(&data->image, offset)
		       ? offset
		       : NOWHERE;
}

bool profile_data_arc(const struct profile_data *data, const struct edge *edge, struct arc *ret)
{
	const struct image *image = &data->image;
	struct arc arc = {
		.from = profile_data_offset(data, edge->from),
		.to = profile_data_offset(data, edge->to),
		.end = NOWHERE,
		.type = kind_type(edge->kind),
	};

	if (arc.to != NOWHERE && edge->run > 0 &&
	    image_segment_at(image, arc.to + edge->run - 1) == image_segment_at(image, arc.to))
		arc.end = arc.to + edge->run - 1;
	*ret = arc;
	return (arc.from != NOWHERE || arc.to != NOWHERE) &&
	       edge_is_plain(profile_data_table(data), edge);
}

/* perfd counts the kernel's offsets from the lower of these two symbols, which undoes KASLR. */
static uint64_t find_kernel_text(const struct image *image)
{
	uint64_t text = NOWHERE, start = NOWHERE;

	image_find_symbol(image, "_text", &text);
	image_find_symbol(image, "_stext", &start);
	return MIN(text, start) != NOWHERE ? MIN(text, start)
					   : image_layout(image)->segments[0].offset;
}

static void match_objects(struct profile_data *data)
{
	const struct table *table = profile_data_table(data);

	for (uint32_t i = 1; i < table->objects.n; i++) {
		const struct object *object = table_object(table, i);

		if (!object_is_image(table, object, &data->image))
			continue;
		data->is_in_image[i] = true;
		data->is_kernel |= object->kind == OBJECT_KERNEL;
		data->is_matched_by_name |= has_only_a_name(object);
	}
	if (data->is_kernel)
		data->kernel_offset = find_kernel_text(&data->image);
}

int profile_data_focus(struct profile_data *data)
{
	const struct profile *profile = &data->breakdown.profile;
	const struct table *table = profile->table;
	int r = 0;

	data->is_in_image = calloc(table->objects.n, sizeof(*data->is_in_image));
	if (!data->is_in_image)
		return -ENOMEM;
	match_objects(data);

	FOR_EACH_ROW (&profile->stacks, row) {
		struct arc sample = { profile_data_offset(data,
							  table_frame_location(table, row->id)),
				      .count = row->count };

		if (sample.from != NOWHERE)
			r = r ?: arcs_add(&data->samples, &sample);
	}
	FOR_EACH_ROW (&profile->edges, row) {
		const struct edge *edge = table_edge(table, row->id);
		struct arc arc;

		if (row->count == 0 || !profile_data_arc(data, edge, &arc))
			continue;
		arc.count = row->count;
		arc.n_mispredicted = edge->kind & KIND_MISPREDICTED ? row->count : 0;
		r = r ?: arcs_add(&data->branches, &arc);
	}
	arcs_merge(&data->samples);
	arcs_merge(&data->branches);
	return r;
}

/*
 * Marks `image`'s objects, and JIT objects whose path, that of the program that made them, is one
 * of theirs. Equal paths have equal ids.
 */
static bool *find_wanted_objects(const struct profile_data *data)
{
	const struct table *table = profile_data_table(data);
	CLEANUP(freep) bool *is_own_path = calloc(table->texts.buffer.size + 1, sizeof(bool));
	bool *is_wanted = is_own_path ? calloc(table->objects.n, sizeof(bool)) : NULL;

	for (uint32_t i = 1; is_wanted && i < table->objects.n; i++)
		is_own_path[table_object(table, i)->path] |= data->is_in_image[i];
	for (uint32_t i = 1; is_wanted && i < table->objects.n; i++) {
		const struct object *object = table_object(table, i);

		is_wanted[i] = data->is_in_image[i] ||
			       (object_is_jit(object) &&
				(is_own_path[object->path] ||
				 streq(table_text(table, object->path) ?: "", data->image.path)));
	}
	return is_wanted;
}

static void keep_rows(struct rows *rows, const bool *is_kept)
{
	size_t n = 0;

	FOR_EACH_ROW (rows, row)
		if (is_kept[row->id])
			rows->items[n++] = *row;
	rows->n = n;
}

int profile_data_keep_stacks_of_image(struct profile_data *data)
{
	const struct table *table = profile_data_table(data);
	CLEANUP(freep) bool *is_wanted = find_wanted_objects(data);
	CLEANUP(freep) bool *is_kept = calloc(table->frames.n, sizeof(*is_kept));

	if (!is_wanted || !is_kept)
		return -ENOMEM;
	for (uint32_t i = 1; i < table->frames.n; i++)
		is_kept[i] = is_kept[table_frame(table, i)->parent] ||
			     is_wanted[location_object(table_frame_location(table, i))];

	keep_rows(&data->breakdown.profile.stacks, is_kept);
	for (size_t i = 0; i < data->breakdown.n; i++)
		keep_rows(&data->breakdown.items[i].stacks, is_kept);
	return 0;
}

uint64_t profile_data_samples(const struct profile_data *data)
{
	uint64_t n = 0;

	FOR_EACH_ROW (&data->breakdown.profile.stacks, row)
		n += row->count;
	return n;
}
