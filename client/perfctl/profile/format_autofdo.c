/*
 * AutoFDO's text profile. Version 0.19 takes addresses from the first loaded segment on, and later
 * versions take file offsets. The two agree for GNU ld's output, and differ for lld's.
 */
#include <inttypes.h>

#include "perfctl/profile/format.h"

static uint64_t past_first_segment(const struct image *image, uint64_t offset)
{
	return image_address(image, offset) - image->first_address;
}

static uint64_t in_file(const struct image *image, uint64_t offset)
{
	return offset;
}

static int write_sections(const struct profile_data *data, place_fn place, FILE *file)
{
	int r = format_write_ranges(data, place, file);

	fprintf(file, "%zu\n", data->samples.n);
	FOR_EACH_ARC (&data->samples, sample)
		fprintf(file, "%" PRIx64 ":%" PRIu64 "\n", place(&data->image, sample->from),
			sample->count);
	return r ?: format_write_edges(data, place, file);
}

static int write_addresses(const struct profile_data *data, FILE *file)
{
	return write_sections(data, past_first_segment, file);
}

static int write_offsets(const struct profile_data *data, FILE *file)
{
	return write_sections(data, in_file, file);
}

#define AUTOFDO_FORMAT(format_name, writer) \
	{ \
		.name = format_name, .write = writer, .consumer = "create_gcov", \
		.arguments = "--binary=BINARY --profile=FILE --profiler=text --gcov_version=2 " \
			     "--gcov=BINARY.afdo", \
		.needed_section = ".debug_line", .advice = ADVICE_DEBUG_INFO "dwarf-4", \
	}

const struct format format_autofdo = AUTOFDO_FORMAT("autofdo", write_addresses);
const struct format format_autofdo_offsets = AUTOFDO_FORMAT("autofdo-offsets", write_offsets);
