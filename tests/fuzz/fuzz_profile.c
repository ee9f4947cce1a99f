/* Replies of perfd, as `perfctl export` and `perfctl annotate` read them, for this very program. */
#include "perfctl/profile/annotation.h"
#include "perfctl/formats/format.h"

/* perf-script writes a line for every few branches that are counted. */
#define SCRIPT_BRANCHES_MAX 1000

static bool is_small(const struct arcs *arcs)
{
	FOR_EACH_ARC (arcs, arc)
		if (arc->count > SCRIPT_BRANCHES_MAX)
			return false;
	return true;
}

static void export(json_object *page, const struct image *image)
{
	static const struct catalog catalog;
	struct profile_data data = { .catalog = &catalog, .image = *image };
	CLEANUP(fclosep) FILE *file = fopen("/dev/null", "we");

	if (!file || catalog_take_page(page, &data.branches, &data.samples) < 0 ||
	    profile_data_clean(&data) < 0 || format_bolt.write(&data, file) != 0 ||
	    format_llvm.write(&data, file) != 0 || format_autofdo.write(&data, file) != 0 ||
	    (is_small(&data.branches) && format_perf_script.write(&data, file) != 0))
		abort();
	arcs_deinit(&data.branches);
	arcs_deinit(&data.samples);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct image image;
	CLEANUP(freep) char *text = strndup((const char *)data, size);
	CLEANUP(json_object_putp) json_object *reply = json_tokener_parse(text);
	CLEANUP(json_object_putp) json_object *document = json_object_new_object();
	const struct annotation_input input = { reply, EM_X86_64, data, MIN(size, 64) };

	if (!image.binary && image_open(&image, "/proc/self/exe") < 0)
		abort();

	/* So that small offsets are code. */
	image.segments[0].offset = 0;
	export(reply, &image);
	if (annotation_build(&input, document) < 0)
		abort();
	return 0;
}
