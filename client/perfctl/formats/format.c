#include "perfctl/formats/format.h"

#include <inttypes.h>
#include <strings.h>

static const struct format *const formats[] = {
	&format_recording,
	&format_folded,
	&format_pprof,
	&format_clang,
	&format_gcc,
	&format_go,
	&format_bolt,
	&format_propeller,
	&format_llvm,
	&format_autofdo,
	&format_autofdo_offsets,
	&format_perf_script,
};

const struct format *format_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(formats[i]->name, name) == 0)
			return formats[i];
	return NULL;
}

enum fitness format_check_debug_info(const struct image *image, enum fitness otherwise,
				     const char *flags, struct problem *problem)
{
	if (image_has_section(image, ".debug_line") || image_has_section(image, ".zdebug_line"))
		return FIT;
	problem_set(problem,
		    "%s has no debug information: build it %s, or give --binary a copy that is "
		    "not stripped",
		    image->path, flags);
	return otherwise;
}

struct next_step format_next_command(const char **words)
{
	CLEANUP(freep) char *tool = NULL;

	if (skip_prefix(words[0], "llvm-"))
		tool = helper_find_llvm(words[0], "", 0, NULL, &(struct problem){});
	words[0] = tool ?: words[0];
	return (struct next_step){ .command = shell_words(words) };
}

struct next_step format_next_flags(const char *const *words)
{
	return (struct next_step){ .flags = shell_words(words) };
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
