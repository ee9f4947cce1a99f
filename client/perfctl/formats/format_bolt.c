/* BOLT's pre-aggregated profile, in link-time addresses. */
#include <inttypes.h>

#include "perfctl/formats/format.h"

/* BOLT 19 ignores a location's build id, so an end in another binary must be no address at all. */
static void write_location(const struct image *image, uint64_t offset, FILE *file)
{
	if (offset == NOWHERE)
		fputs(" X:0", file);
	else
		fprintf(file, " %" PRIx64, image_address(image, offset));
}

/*
 * Leaves in `from` whether the range was entered from another function. BOLT then knows a range
 * that starts after a call for a return, and credits the edge that falls through the call.
 */
static bool as_bolt_range(struct arc *arc, const void *binary)
{
	const struct binary_function *function = binary_function_at(binary, arc->to);

	arc->from = !function || arc->from - function->offset >= function->size;

	/* A PLT stub is one jump outside any function, which BOLT would count as a mismatch. */
	return arc->end != NOWHERE && (function || arc->end != arc->to);
}

static int write_bolt(const struct profile_data *data, FILE *file)
{
	CLEANUP(arcs_deinit) struct arcs edges = {};
	CLEANUP(arcs_deinit) struct arcs ranges = {};
	const struct image *image = &data->image;
	int r = arcs_project(&data->branches, arc_as_edge, NULL, &edges)
			?: arcs_project(&data->branches, as_bolt_range, image->binary, &ranges);

	FOR_EACH_ARC (&edges, edge) {
		fputc('B', file);
		write_location(image, edge->from, file);
		write_location(image, edge->to, file);
		fprintf(file, " %" PRIu64 " %" PRIu64 "\n", edge->count, edge->n_mispredicted);
	}
	FOR_EACH_ARC (&ranges, range) {
		fputc(range->from ? 'f' : 'F', file);
		write_location(image, range->to, file);
		write_location(image, range->end, file);
		fprintf(file, " %" PRIu64 "\n", range->count);
	}
	return r;
}

const struct format format_bolt = {
	.name = "bolt",
	.write = write_bolt,
	.consumer = "llvm-bolt",
	.arguments = "BINARY -pa -p FILE -o BINARY.bolt -reorder-blocks=ext-tsp "
		     "-reorder-functions=cdsort -split-functions -split-all-cold",
	.needed_section = ".rela.text",
	.advice =
		"has no relocations, so BOLT cannot move its functions: link with -Wl,--emit-relocs",
};
