/*
 * AutoFDO's text profile. Version 0.19 takes addresses from the first loaded segment on, and later
 * versions take file offsets. The two agree for GNU ld's output, and differ for lld's.
 */
#include <inttypes.h>

#include "perfctl/formats/format.h"
#include "perfctl/binary/source_lines.h"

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

static int write_addresses(struct profile_data *data, FILE *file)
{
	return write_sections(data, past_first_segment, file);
}

static int write_offsets(struct profile_data *data, FILE *file)
{
	return write_sections(data, in_file, file);
}

static enum fitness check_for_newer(const struct image *image, struct problem *problem)
{
	return format_advise_lines(image, "with -g", problem);
}

static enum fitness check_for_0_19(const struct image *image, struct problem *problem)
{
	CLEANUP(source_lines_deinit) struct source_lines lines = {};
	Dwarf_Half version = 0;

	source_lines_init(&lines, image);
	if (dwarf_get_units(lines.dwarf, NULL, &(Dwarf_CU *){ NULL }, &version, NULL, NULL, NULL) !=
		    0 ||
	    version < 5)
		return format_advise_lines(image, "with -gdwarf-4", problem);
	problem_set(problem,
		    "%s has DWARF 5, of which AutoFDO 0.19 makes an empty profile: build it with "
		    "-gdwarf-4, or use --format gcc",
		    image->path);
	return FIT_BUT_LACKING;
}

static struct next_step run_create_gcov(const char *binary, const char *path, const char *version)
{
	return format_next_command((const char *[]){
		"create_gcov", WORD("--binary=%s", binary), WORD("--profile=%s", path),
		"--profiler=text", WORD("--gcov=%s.afdo", binary), version, NULL });
}

/* What 0.19 writes suits GCC up to 11, which wants version 1. GCC 12 crashes on it. */
static struct next_step next_for_0_19(const struct profile_data *data, const char *path)
{
	return run_create_gcov(data->image.path, path, "--gcov_version=1");
}

static struct next_step next_for_newer(const struct profile_data *data, const char *path)
{
	return run_create_gcov(data->image.path, path, "--gcov_version=2");
}

const struct format format_autofdo = {
	.name = "autofdo",
	.media_type = MEDIA_TEXT,
	.content = CONTENT_BRANCHES,
	.needs_binary = true,
	.needs_lines = true,
	.check = check_for_0_19,
	.write = write_addresses,
	.next = next_for_0_19,
};

const struct format format_autofdo_offsets = {
	.name = "autofdo-offsets",
	.media_type = MEDIA_TEXT,
	.content = CONTENT_BRANCHES,
	.needs_binary = true,
	.needs_lines = true,
	.check = check_for_newer,
	.write = write_offsets,
	.next = next_for_newer,
};
