#include "perfctl/formats/format.h"

#include <inttypes.h>
#include <strings.h>

#include "perfctl/tool.h"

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

enum fitness format_require_lines(const struct image *image, const char *flags,
				  struct problem *problem)
{
	if (file_has_lines(&image->binary->file) || file_has_lines(&image->binary->debug))
		return FIT;
	problem_set(problem,
		    "%s has no debug information: build it %s, install its debug file, or give "
		    "--binary a copy that is not stripped",
		    image->path, flags);
	return UNFIT;
}

enum fitness format_advise_lines(const struct image *image, const char *flags,
				 struct problem *problem)
{
	CLEANUP(freep) char *debug_path = NULL, *command = NULL;

	if (format_require_lines(image, flags, problem) != FIT)
		return FIT_BUT_LACKING;
	if (file_has_lines(&image->binary->file))
		return FIT;

	debug_path = realpath(WORD("/proc/self/fd/%d", image->binary->debug_fd), NULL);
	command = shell_words((const char *[]){ "eu-unstrip", image->path,
						debug_path ?: "DEBUG_FILE", "-o", "COPY", NULL });
	problem_set(problem,
		    "%s is stripped, and this format's converter needs it joined with its debug "
		    "file: run \"%s\", and give --binary that copy",
		    image->path, command ?: "eu-unstrip");
	return FIT_BUT_LACKING;
}

struct next_step format_next_command(const char **words)
{
	CLEANUP(freep) char *tool = NULL;

	if (skip_prefix(words[0], "llvm-"))
		tool = tool_find_llvm(words[0], "", 0, NULL, &(struct problem){});
	words[0] = tool ?: words[0];
	return (struct next_step){ .command = shell_words(words) };
}

struct next_step format_next_flags(const char *const *words)
{
	return (struct next_step){ .flags = shell_words(words) };
}

int format_write_ranges(const struct profile_data *data, place_fn place, FILE *file)
{
	CLEANUP(arcs_deinit) struct arcs ranges = {};
	int r = arcs_project(&data->branches, arc_as_range, NULL, &ranges);

	fprintf(file, "%zu\n", ranges.n);
	FOR_EACH_ARC (&ranges, range)
		fprintf(file, "%" PRIx64 "-%" PRIx64 ":%" PRIu64 "\n",
			place(&data->image, range->to), place(&data->image, range->end),
			range->count);
	return r;
}

int format_write_edges(const struct profile_data *data, place_fn place, FILE *file)
{
	CLEANUP(arcs_deinit) struct arcs edges = {};
	int r = arcs_project(&data->branches, arc_as_inner_edge, NULL, &edges);

	fprintf(file, "%zu\n", edges.n);
	FOR_EACH_ARC (&edges, edge)
		fprintf(file, "%" PRIx64 "->%" PRIx64 ":%" PRIu64 "\n",
			place(&data->image, edge->from), place(&data->image, edge->to),
			edge->count);
	return r;
}
