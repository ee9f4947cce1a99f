/* BOLT's pre-aggregated profile, in link-time addresses. */
#include <inttypes.h>

#include "perfctl/formats/bolt.h"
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
 * A view of the ranges that sets `from` to 1 if the range was entered from another function. BOLT
 * takes such a range ('f') after a call for a return, and credits the edge that falls through the
 * call.
 */
static bool as_bolt_range(struct arc *arc, const void *binary)
{
	const struct binary_function *function = binary_function_at(binary, arc->to);

	arc->from = !function || arc->from - function->offset >= function->size;

	/* A PLT stub is one jump outside any function, which BOLT would count as a mismatch. */
	return arc->end != NOWHERE && (function || arc->end != arc->to);
}

static int write_bolt(struct profile_data *data, FILE *file)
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

static enum fitness check_for_bolt(const struct image *image, struct problem *problem)
{
	if (bolt_has_rewritten(image) && !bolt_can_translate(image)) {
		problem_set(
			problem,
			"BOLT wrote %s without --enable-bat, and so can neither use its profile "
			"nor optimize it again: profile the original, or BOLT that with "
			"'perfctl optimize'",
			image->path);
		return FIT_BUT_LACKING;
	}
	if (bolt_has_rewritten(image))
		return FIT;

	if (!image_has_section(image, ".symtab"))
		problem_set(problem,
			    "%s is stripped, and BOLT needs its symbols and relocations: link it "
			    "with -Wl,--emit-relocs, and give a copy that is not stripped",
			    image->path);
	else if (!image_has_section(image, ".rela.text"))
		problem_set(
			problem,
			"%s has no relocations, so BOLT cannot move its functions: link it with "
			"-Wl,--emit-relocs",
			image->path);
	else
		return FIT;
	return FIT_BUT_LACKING;
}

/* The profile of a binary that BOLT wrote can only be translated, into one for the original. */
static struct next_step next_for_bolt(const struct profile_data *data, const char *path)
{
	const struct image *image = &data->image;
	const char *cmov_or_end = data->options.estimates_misses ? BOLT_CMOV_PASS : NULL;

	if (bolt_has_rewritten(image) && !bolt_can_translate(image))
		return (struct next_step){};
	if (bolt_has_rewritten(image))
		return format_next_command((const char *[]){ "llvm-bolt", image->path, "-pa", "-p",
							     path, "--aggregate-only", "-o",
							     WORD("%s.fdata", image->path), NULL });
	return format_next_command((const char *[]){
		"llvm-bolt", image->path, "-pa", "-p", path, "-o", WORD("%s.bolt", image->path),
		BOLT_PASSES, cmov_or_end, BOLT_CMOV_ANY_BIAS, NULL });
}

const struct format format_bolt = {
	.name = "bolt",
	.media_type = MEDIA_TEXT,
	.content = CONTENT_BRANCHES,
	.needs_binary = true,
	.check = check_for_bolt,
	.write = write_bolt,
	.next = next_for_bolt,
};
