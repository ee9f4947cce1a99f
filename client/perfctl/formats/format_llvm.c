/* llvm-profgen's unsymbolized profile. */
#include "perfctl/formats/format.h"

/* Its default base is the page where the first executable segment starts. */
static uint64_t place_of(const struct image *image, uint64_t offset)
{
	return image_address(image, offset) - IMAGE_PAGE(image->segments[0].address);
}

static int write_llvm(const struct profile_data *data, FILE *file)
{
	return format_write_ranges(data, place_of, file)
		       ?: format_write_edges(data, place_of, file);
}

const struct format format_llvm = {
	.name = "llvm",
	.write = write_llvm,
	.consumer = "llvm-profgen",
	.arguments = "--binary=BINARY --unsymbolized-profile=FILE --output=BINARY.prof",
	.needed_section = ".debug_line",
	.advice = ADVICE_DEBUG_INFO,
};
