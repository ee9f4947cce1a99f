/* pprof's format, with lines and inlined frames where the files can be found. Go's PGO reads it. */
#include "perfctl/formats/format.h"
#include "perfctl/binary/inlines.h"
#include "profile/pprof.h"

_Static_assert(INLINE_DEPTH_MAX <= PPROF_LINES_MAX, "every inlined frame needs a line");

/* Locations come in order, so one file is open at a time. */
struct finder {
	const struct profile_data *data;
	uint32_t object;
	const struct image *image; /* The data's, `found`, or NULL. */
	struct image found;
	struct inlines inlines;
	char *names[INLINE_DEPTH_MAX];
	int error;
};

static void finder_deinit(struct finder *finder)
{
	inlines_deinit(&finder->inlines);
	image_deinit(&finder->found);
	for (size_t i = 0; i < ARRAY_SIZE(finder->names); i++)
		free(TAKE(finder->names[i]));
}

/* A file that is gone, or is another build by now, keeps its names but has no lines. */
static void open_object(struct finder *finder, uint32_t number)
{
	const struct profile_data *data = finder->data;
	const struct table *table = profile_data_table(data);
	const struct object *object = table_object(table, number);

	finder_deinit(finder);
	finder->object = number;
	finder->image = NULL;
	if (data->is_in_image && data->is_in_image[number])
		finder->image = &data->image;
	else if (object->kind == OBJECT_FILE &&
		 image_open(&finder->found, table_text(table, object->path) ?: "") == 0 &&
		 object_is_image(table, object, &finder->found))
		finder->image = &finder->found;
	if (finder->image)
		finder->error = finder->error ?: inlines_init(&finder->inlines, finder->image);
}

static const char *keep_name(struct finder *finder, size_t index, const char *symbol)
{
	free(finder->names[index]);
	finder->names[index] =
		symbol ? binary_function_name(&(struct binary_function){ symbol }) : NULL;
	return finder->names[index];
}

static size_t find_lines(void *context, uint64_t location, struct pprof_line *ret)
{
	struct inline_frame frames[INLINE_DEPTH_MAX];
	struct finder *finder = context;
	const struct binary_function *function;
	uint64_t offset = location_offset(location);
	int n;

	if (location_object(location) != finder->object)
		open_object(finder, location_object(location));
	if (finder->image == &finder->data->image)
		offset = profile_data_offset(finder->data, location);
	if (!finder->image || finder->error || !image_segment_at(finder->image, offset))
		return 0;

	n = inlines_find(&finder->inlines, image_address(finder->image, offset), frames);
	finder->error = MIN(n, 0);
	if (n <= 0) {
		frames[0] = (struct inline_frame){};
		n = 1;
	}
	function = binary_function_at(finder->image->binary, offset);
	if (function)
		frames[n - 1].linkage_name = function->name;
	for (int i = 0; i < n; i++)
		ret[i] =
			(struct pprof_line){ keep_name(finder, i,
						       frames[i].linkage_name ?: frames[i].name),
					     frames[i].file, frames[i].line, frames[i].start_line };
	return n;
}

static int write_pprof(struct profile_data *data, FILE *file)
{
	CLEANUP(finder_deinit) struct finder finder = { data };
	CLEANUP(buffer_deinit) struct buffer out = {};
	const struct recording_header *header = &data->header;
	struct pprof_options options = { .find_lines = find_lines, .context = &finder };
	int r;

	if (header->n_spans > 0)
		options.range = (struct span){ header->spans[0].start_ms,
					       header->spans[header->n_spans - 1].end_ms };
	r = pprof_write(&data->breakdown, &options, &out) ?: finder.error;
	return r == 0 && fwrite(out.bytes, 1, out.size, file) != out.size ? -errno : r;
}

static struct next_step next_for_pprof(const struct profile_data *data, const char *path)
{
	return format_next_command((const char *[]){ "go", "tool", "pprof", "-top", path, NULL });
}

const struct format format_pprof = {
	.name = "pprof",
	.media_type = MEDIA_BINARY,
	.content = CONTENT_STACKS,
	.has_labels = true,
	.write = write_pprof,
	.next = next_for_pprof,
};

static enum fitness check_for_go(const struct image *image, struct problem *problem)
{
	if (image_has_section(image, ".go.buildinfo"))
		return format_require_lines(image, "without -s or -w in -ldflags", problem);
	problem_set(problem, "%s is not a Go program", image->path);
	return UNFIT;
}

/* By default Go inlines the calls that hold 99% of a profile, which in a dense one is too many. */
#define GO_HOT_CALLS "-gcflags=all=-d=pgoinlinecdfthreshold=80"

static struct next_step next_for_go(const struct profile_data *data, const char *path)
{
	return format_next_flags((const char *[]){ WORD("-pgo=%s", path), GO_HOT_CALLS, NULL });
}

const struct format format_go = {
	.name = "go",
	.media_type = MEDIA_BINARY,
	.content = CONTENT_STACKS,
	.needs_binary = true,
	.check = check_for_go,
	.write = write_pprof,
	.next = next_for_go,
};
