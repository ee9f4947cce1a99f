#include "perfctl/formats/script.h"

#include <inttypes.h>

#include "perfctl/output/show.h"

#define PIE_BASE UINT64_C(0x555555554000)
#define ELSEWHERE_ADDRESS UINT64_C(0x7f0000000000)

/* The kernel is shown where it was linked, and so not where it ran. */
static uint64_t base_of(const struct profile_data *data)
{
	return data->image.binary->file.header.e_type == ET_DYN && !data->is_kernel ? PIE_BASE : 0;
}

uint64_t script_address(const struct profile_data *data, uint64_t offset)
{
	return offset == NOWHERE ? ELSEWHERE_ADDRESS
				 : base_of(data) + image_address(&data->image, offset);
}

void script_write_mappings(const struct profile_data *data, FILE *file)
{
	const struct image *image = &data->image;

	for (size_t i = 0; i < (data->is_kernel ? 1 : image_layout(image)->n_segments); i++) {
		const struct elf_segment *segment = &image_layout(image)->segments[i];
		uint64_t start = IMAGE_PAGE(segment->address);
		uint64_t size = IMAGE_PAGE(segment->address + segment->size + 0xfff) - start;

		if (data->is_kernel)
			fprintf(file,
				"PERF_RECORD_MMAP -1/0: [0x%" PRIx64 "(0x%" PRIx64 ") @ 0x%" PRIx64
				"]: x [kernel.kallsyms]_text\n",
				start, size, start);
		else
			safe_print_line(file,
					"PERF_RECORD_MMAP2 1/1: [0x%" PRIx64 "(0x%" PRIx64
					") @ %#" PRIx64 " 00:00 0 0]: r-xp %s",
					base_of(data) + start, size, IMAGE_PAGE(segment->offset),
					image->path);
	}
}
