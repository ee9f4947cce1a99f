/* llvm-profgen's unsymbolized profile. */
#include "perfctl/formats/format.h"

/* llvm-profgen counts from the page where the first executable segment starts. */
static uint64_t place_of(const struct image *image, uint64_t offset)
{
	return image_address(image, offset) - IMAGE_PAGE(image_layout(image)->segments[0].address);
}

static int write_llvm(struct profile_data *data, FILE *file)
{
	return format_write_ranges(data, place_of, file)
		       ?: format_write_edges(data, place_of, file);
}

enum fitness profgen_check(const struct image *image, struct problem *problem)
{
	return format_advise_lines(image, "with -g", problem);
}

struct next_step profgen_next(const struct profile_data *data, const char *option, const char *path)
{
	const char *binary = data->image.path;

	return format_next_command((const char *[]){
		"llvm-profgen", WORD("--binary=%s", binary), WORD("%s=%s", option, path),
		WORD("--output=%s.prof", binary), data->is_kernel ? "--kernel" : NULL, NULL });
}

static struct next_step next_for_llvm(const struct profile_data *data, const char *path)
{
	return profgen_next(data, "--unsymbolized-profile", path);
}

const struct format format_llvm = {
	.name = "llvm",
	.media_type = MEDIA_TEXT,
	.content = CONTENT_BRANCHES,
	.needs_binary = true,
	.needs_lines = true,
	.check = profgen_check,
	.write = write_llvm,
	.next = next_for_llvm,
};
