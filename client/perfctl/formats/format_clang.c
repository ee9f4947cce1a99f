/* LLVM's sample profile, which clang and rustc take. llvm-profgen makes it. */
#include "perfctl/binary/source_lines.h"
#include "perfctl/binary/unstrip.h"
#include "perfctl/formats/format.h"
#include "perfctl/formats/script.h"
#include "perfctl/scratch.h"
#include "perfctl/tool.h"

/* The last three keep calls apart. A call that is merged with another loses its probe. */
#define CLANG_FLAGS \
	"-g -fdebug-info-for-profiling -fpseudo-probe-for-profiling -fno-optimize-sibling-calls " \
	"-mllvm -enable-tail-merge=false -mllvm -simplifycfg-sink-common=false"
#define RUSTC_FLAGS "-g -Cstrip=none -Zdebug-info-for-profiling -Ccodegen-units=1"

/* What follows @prefix in .comment, where compilers leave their versions; or NULL. */
static const char *find_comment(const struct image *image, const char *prefix)
{
	struct bytes comments = image->binary ? image_section(image, ".comment") : (struct bytes){};
	const char *found;

	if (comments.left == 0 || comments.next[comments.left - 1] != '\0')
		return NULL;
	found = memmem(comments.next, comments.left, prefix, strlen(prefix));
	return found ? found + strlen(prefix) : NULL;
}

static bool is_rust(const struct image *image)
{
	return find_comment(image, "rustc version ");
}

static bool has_probes(const struct image *image)
{
	return image_section(image, ".pseudo_probe").left > 0;
}

/* Discriminators tell apart the blocks of one line. rustc writes them only when asked to. */
static bool has_discriminators(const struct image *image)
{
	CLEANUP(source_lines_deinit) struct source_lines source = {};
	Dwarf_Off offset = 0;
	Dwarf_CU *unit = NULL;
	Dwarf_Lines *lines;
	unsigned int found = 0;
	size_t n;

	source_lines_init(&source, image);
	while (!found &&
	       dwarf_next_lines(source.dwarf, offset, &offset, &unit, NULL, NULL, &lines, &n) == 0)
		for (size_t i = 0; !found && i < n; i++)
			dwarf_linediscriminator(dwarf_onesrcline(lines, i), &found);
	return found;
}

static enum fitness check_for_clang(const struct image *image, struct problem *problem)
{
	const char *flags = is_rust(image) ? "with " RUSTC_FLAGS : "with " CLANG_FLAGS;

	if (format_require_lines(image, flags, problem) != FIT)
		return UNFIT;
	if (has_probes(image) || (is_rust(image) && has_discriminators(image)))
		return FIT;

	if (is_rust(image))
		problem_set(problem,
			    "%s has no debug information for profiling, without which rustc gains "
			    "little: build it %s",
			    image->path, flags);
	else if (!find_comment(image, "clang version "))
		problem_set(problem, "%s was not built by clang or rustc%s", image->path,
			    find_comment(image, "GCC: ") ? "; GCC takes --format gcc" : "");
	else if (image_has_section(image, "__ksymtab"))
		return FIT;
	else
		problem_set(problem,
			    "%s has no pseudo probes, with which clang gains more: build it %s",
			    image->path, flags);
	return FIT_BUT_LACKING;
}

static char *find_profgen(const struct image *image, const struct format_options *options,
			  struct problem *problem)
{
	int version = (int)strtol(find_comment(image, "clang version ") ?: "", NULL, 10);

	return tool_find_llvm("llvm-profgen", "llvm", version, options->tool, problem);
}

/* Whether branches have call stacks. Only a recording's do, until it reaches recording_bytes. */
static bool has_contexts(const struct profile_data *data)
{
	const struct profile *profile = &data->breakdown.profile;

	if (data->header.gaps & GAP_NO_CONTEXTS)
		return false;
	FOR_EACH_ROW (&profile->edges, row)
		if (table_edge(profile->table, row->id)->context)
			return true;
	return false;
}

/* llvm-profgen matches the script's mappings to its --binary by name, so they must show @path. */
static int write_input(const struct profile_data *data, const char *path, bool by_context,
		       FILE *file)
{
	struct profile_data renamed = *data;

	renamed.image.path = (char *)path;
	if (by_context)
		return script_write_contexts(&renamed, file);
	return format_write_ranges(data, image_address, file)
		       ?: format_write_edges(data, image_address, file);
}

static int run_profgen(struct profile_data *data, const char *profgen, const char *binary,
		       FILE *file)
{
	CLEANUP(scratch_deinit) struct scratch input = {}, output = {};
	bool by_context = has_probes(&data->image) && has_contexts(data);
	int r = scratch_init(&input) ?: scratch_init(&output);
	const char *arguments[] = {
		profgen,
		WORD("--binary=%s", binary),
		WORD("--%s=%s", by_context ? "perfscript" : "unsymbolized-profile", input.path),
		WORD("--output=%s", output.path),
		"--use-offset=0", /* The base of offsets differs between its versions. */
		data->is_kernel ? "--kernel" : NULL,
		NULL,
	};

	if (r < 0)
		return r;
	r = write_input(data, binary, by_context, input.file);
	return r ?: tool_run(arguments, &data->problem) ?: scratch_copy(&output, file);
}

static int write_clang(struct profile_data *data, FILE *file)
{
	CLEANUP(freep) char *profgen = find_profgen(&data->image, &data->options, &data->problem);
	CLEANUP(scratch_deinit) struct scratch joined = {};
	int r;

	if (!profgen)
		return -ENOENT;
	if (!file_has_lines(&data->image.binary->debug))
		return run_profgen(data, profgen, data->image.path, file);

	/* Its --debug-binary supplies only DWARF, and it also needs symbols and pseudo probes. */
	r = scratch_init(&joined);
	if (r < 0)
		return r;
	unstrip_write(data->image.binary, joined.file);
	if (fflush(joined.file) != 0 || ferror(joined.file))
		return -(errno ?: EIO);
	return run_profgen(data, profgen, joined.path, file);
}

static struct next_step next_for_clang(const struct profile_data *data, const char *path)
{
	const char *option =
		is_rust(&data->image) ? "-Zprofile-sample-use" : "-fprofile-sample-use";

	return format_next_flags((const char *[]){
		WORD("%s=%s", data->is_kernel ? "CLANG_AUTOFDO_PROFILE" : option, path), NULL });
}

const struct format format_clang = {
	.name = "clang",
	.media_type = MEDIA_BINARY,
	.content = CONTENT_BRANCHES,
	.needs_binary = true,
	.needs_lines = true,
	.has_contexts = true,
	.check = check_for_clang,
	.find_tool = find_profgen,
	.write = write_clang,
	.next = next_for_clang,
};
