/*
 * AutoFDO's text profile. Version 0.19 takes addresses from the first loaded segment on, and later
 * versions take file offsets. The two agree for GNU ld's output, and differ for lld's.
 */
#include <inttypes.h>

#include "perfctl/formats/format.h"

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

#define ARGUMENTS \
	"--binary=BINARY --profile=FILE --profiler=text --gcov=BINARY.afdo --gcov_version="

/* What 0.19 writes suits GCC up to 11, which wants version 1. GCC 12 crashes on it. */
const struct format format_autofdo = {
	.name = "autofdo",
	.write = write_addresses,
	.consumer = "create_gcov",
	.arguments = ARGUMENTS "1",
	.needed_section = ".debug_line",
	.advice = ADVICE_DEBUG_INFO "dwarf-4",
};

const struct format format_autofdo_offsets = {
	.name = "autofdo-offsets",
	.write = write_offsets,
	.consumer = "create_gcov",
	.arguments = ARGUMENTS "2",
	.needed_section = ".debug_line",
	.advice = ADVICE_DEBUG_INFO,
};
