#include "perfctl/formats/format.h"

#include <inttypes.h>
#include <strings.h>

static const struct format *const formats[] = {
	&format_bolt,	     &format_llvm,  &format_autofdo, &format_autofdo_offsets,
	&format_perf_script, &format_pprof,
};

const struct format *format_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(formats[i]->name, name) == 0)
			return formats[i];
	return NULL;
}

bool profile_data_includes(const struct profile_data *data, const struct format *format,
			   json_object *entry)
{
	if (!data->image.binary)
		return true;
	if (format->takes_all_binaries && entry_is_kind(entry, "jit"))
		return streq(entry_path(entry), data->image.path) ||
		       streq(entry_path(entry), data->sampled_path ?: data->image.path);
	return catalog_entry_is_of(data->catalog, entry, &data->image);
}

static bool clean_branch(struct arc *arc, const void *image)
{
	const struct segment *segment = image_segment_at(image, arc->to);

	if (!image_segment_at(image, arc->from))
		arc->from = NOWHERE;
	if (!segment)
		arc->to = NOWHERE;
	if (!segment || arc->end < arc->to || image_segment_at(image, arc->end) != segment)
		arc->end = NOWHERE;
	return arc->count > 0 && (arc->from != NOWHERE || arc->to != NOWHERE);
}

static bool clean_sample(struct arc *arc, const void *image)
{
	return image_segment_at(image, arc->from);
}

static int clean(struct arcs *arcs, arc_view_fn view, const struct image *image)
{
	CLEANUP(arcs_deinit) struct arcs raw = EXCHANGE(*arcs, (struct arcs){});

	return arcs_project(&raw, view, image, arcs);
}

int profile_data_clean(struct profile_data *data)
{
	return clean(&data->branches, clean_branch, &data->image)
		       ?: clean(&data->samples, clean_sample, &data->image);
}

static int write_section(const struct profile_data *data, place_fn place, FILE *file,
			 bool of_ranges)
{
	CLEANUP(arcs_deinit) struct arcs arcs = {};
	int r = arcs_project(&data->branches, of_ranges ? arc_as_range : arc_as_inner_edge, NULL,
			     &arcs);

	fprintf(file, "%zu\n", arcs.n);
	FOR_EACH_ARC (&arcs, arc)
		fprintf(file, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n",
			place(&data->image, of_ranges ? arc->to : arc->from),
			of_ranges ? "-" : "->", place(&data->image, of_ranges ? arc->end : arc->to),
			arc->count);
	return r;
}

int format_write_ranges(const struct profile_data *data, place_fn place, FILE *file)
{
	return write_section(data, place, file, true);
}

int format_write_edges(const struct profile_data *data, place_fn place, FILE *file)
{
	return write_section(data, place, file, false);
}
