/*
 * The file that GCC's -fauto-profile reads. Each GCC takes exactly one version of it: 1 up to
 * GCC 11, 2 from GCC 12, and 3 from GCC 16. GCC skips the sections' lengths, so they are 0.
 */
#include <endian.h>

#include "perfctl/formats/format.h"
#include "perfctl/formats/line_counts.h"
#include "perfctl/binary/inlines.h"

#define MAGIC 0x67636461
#define TAG_SUMMARY 0xa8000000
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULES 0xae000000
#define TAG_WORKING_SET 0xaf000000
#define WORKING_SET_WORDS 384
#define HISTOGRAM_OF_CALLS 7
#define NO_FILE UINT32_MAX
#define MILLION 1000000

/* Earlier GCCs write discriminators into DWARF, but do not look lines up by them. */
#define FIRST_GCC_WITH_DISCRIMINATORS 13

struct writer {
	struct line_counts counts;
	unsigned int version;
	FILE *file;
};

static void writer_deinit(struct writer *writer)
{
	line_counts_deinit(&writer->counts);
}

static void put32(const struct writer *writer, uint32_t value)
{
	fwrite(&(uint32_t){ htole32(value) }, sizeof(value), 1, writer->file);
}

static void put64(const struct writer *writer, uint64_t value)
{
	fwrite(&(uint64_t){ htole64(value) }, sizeof(value), 1, writer->file);
}

static void put_string(const struct writer *writer, const char *text)
{
	size_t length = strlen(text), size = roundup(length + 1, writer->version == 1 ? 4 : 1);

	put32(writer, writer->version == 1 ? size / 4 : size);
	fputs(text, writer->file);
	fwrite("\0\0\0", 1, size - length, writer->file);
}

static int compare_descending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* For each share of the total: the least count among the hottest lines that make it up. */
static void write_cutoffs(const struct writer *writer, const uint64_t *sorted, size_t n,
			  uint64_t total)
{
	static const uint32_t millionths[] = { 10000,  100000, 200000, 300000, 400000, 500000,
					       600000, 700000, 800000, 900000, 950000, 990000,
					       999000, 999900, 999990, 999999 };
	uint64_t sum = 0;
	size_t n_taken = 0;

	put64(writer, ARRAY_SIZE(millionths));
	for (size_t i = 0; i < ARRAY_SIZE(millionths); i++) {
		while (n_taken < n && sum < (unsigned __int128)total * millionths[i] / MILLION)
			sum += sorted[n_taken++];
		put32(writer, millionths[i]);
		put64(writer, sorted[MAX(n_taken, 1) - 1]);
		put64(writer, n_taken);
	}
}

static int write_summary(const struct writer *writer)
{
	const struct line_counts *counts = &writer->counts;
	CLEANUP(freep) uint64_t *sorted = calloc(counts->lines.n, sizeof(*sorted));
	uint64_t total = 0, most_entries = 0, n_functions = 0;
	size_t n = counts->lines.n - 1;

	if (!sorted)
		return -ENOMEM;
	for (size_t i = 0; i < n; i++)
		total += sorted[i] = line_counts_line(counts, i + 1)->count;
	qsort(sorted, n, sizeof(*sorted), compare_descending);
	for (uint32_t i = 1; i < counts->instances.n; i++) {
		most_entries = MAX(most_entries, line_counts_instance(counts, i)->n_entries);
		n_functions += line_counts_instance(counts, i)->parent == 0;
	}

	put32(writer, TAG_SUMMARY);
	put64(writer, total);
	put64(writer, sorted[0]);
	put64(writer, most_entries);
	put64(writer, n);
	put64(writer, n_functions);
	write_cutoffs(writer, sorted, n, total);
	return 0;
}

static void write_names(const struct writer *writer)
{
	put32(writer, TAG_NAMES);
	put32(writer, 0);
	if (writer->version >= 3)
		put32(writer, 0); /* The number of source files. */
	put32(writer, writer->counts.names.n);
	for (uint32_t i = 0; i < writer->counts.names.n; i++) {
		put_string(writer, line_counts_name(&writer->counts, i));
		if (writer->version >= 3)
			put32(writer, NO_FILE);
	}
}

#define LIST_LENGTH(counts, get, first, next) \
	({ \
		uint32_t length_ = 0; \
		for (uint32_t at_ = (first); at_; at_ = get(counts, at_)->next) \
			length_++; \
		length_; \
	})

static void write_line(const struct writer *writer, const struct line_count *line)
{
	const struct line_counts *counts = &writer->counts;

	put32(writer, line->position);
	put32(writer, LIST_LENGTH(counts, line_counts_target, line->first_target, next));
	put64(writer, line->count);
	for (uint32_t i = line->first_target; i; i = line_counts_target(counts, i)->next) {
		put32(writer, HISTOGRAM_OF_CALLS);
		put64(writer, line_counts_target(counts, i)->name);
		put64(writer, line_counts_target(counts, i)->count);
	}
}

static uint32_t count_children(const struct line_counts *counts, const struct instance *instance)
{
	return LIST_LENGTH(counts, line_counts_instance, instance->first_child, next_sibling);
}

/* It recurses no deeper than INLINE_DEPTH_MAX. */
static void write_children(const struct writer *writer, const struct instance *parent)
{
	const struct line_counts *counts = &writer->counts;
	const struct instance *child;

	for (uint32_t i = parent->first_child; i; i = child->next_sibling) {
		child = line_counts_instance(counts, i);
		if (child->parent)
			put32(writer, child->position);
		else
			put64(writer, child->n_entries);
		if (!child->parent && writer->version >= 3)
			put64(writer, 0); /* When it first ran, which is not known. */

		put32(writer, child->name);
		put32(writer, LIST_LENGTH(counts, line_counts_line, child->first_line, next));
		put32(writer, count_children(counts, child));
		for (uint32_t j = child->first_line; j; j = line_counts_line(counts, j)->next)
			write_line(writer, line_counts_line(counts, j));
		write_children(writer, child);
	}
}

/* GCC expects the modules' section, and AutoFDO's own tools the working set too. */
static void write_unused_sections(const struct writer *writer)
{
	put32(writer, TAG_MODULES);
	put64(writer, 0);
	put32(writer, TAG_WORKING_SET);
	for (size_t i = 0; i <= WORKING_SET_WORDS; i++)
		put32(writer, 0);
}

/*
 * --gcc-version, or else the version in the hottest code's DW_AT_producer, such as "GNU C17
 * 12.2.0"; or 0.
 */
static unsigned int find_gcc_version(const struct profile_data *data)
{
	CLEANUP(inlines_deinit) struct inlines inlines = {};
	unsigned int version = 0;
	uint64_t most = 0;

	if (data->options.gcc_version || inlines_init(&inlines, &data->image) < 0)
		return data->options.gcc_version;
	FOR_EACH_ARC (&data->branches, arc) {
		const char *producer, *language;

		if (arc->to == NOWHERE || arc->count <= most)
			continue;
		producer = inlines_producer(&inlines, image_address(&data->image, arc->to));
		language = skip_prefix(producer ?: "", "GNU ");
		if (language && strchr(language, ' ') && !skip_prefix(language, "AS ")) {
			version = strtoul(strchr(language, ' '), NULL, 10);
			most = arc->count;
		}
	}
	return version;
}

static int write_gcc(struct profile_data *data, FILE *file)
{
	unsigned int gcc = find_gcc_version(data);
	CLEANUP(writer_deinit)
	struct writer writer = { .version = 1 + (gcc >= 12) + (gcc >= 16), .file = file };
	const struct line_counts *counts = &writer.counts;

	if (gcc == 0)
		return problem_set(&data->problem,
				   "the code that ran in %s was not compiled by GCC with -g; if "
				   "it is to be, say which GCC, with --gcc-version",
				   data->image.path);
	if (line_counts_init(&writer.counts, data, gcc >= FIRST_GCC_WITH_DISCRIMINATORS) < 0)
		return -ENOMEM;
	if (counts->lines.n <= 1)
		return problem_set(
			&data->problem,
			"the code that ran in %s has no debug information: build it with -g",
			data->image.path);

	put32(&writer, MAGIC);
	put32(&writer, writer.version);
	put32(&writer, 0);
	if (writer.version >= 3 && write_summary(&writer) < 0)
		return -ENOMEM;
	write_names(&writer);

	put32(&writer, TAG_FUNCTIONS);
	put32(&writer, 0);
	put32(&writer, count_children(counts, line_counts_instance(counts, 0)));
	write_children(&writer, line_counts_instance(counts, 0));

	write_unused_sections(&writer);
	return 0;
}

static enum fitness check_for_gcc(const struct image *image, struct problem *problem)
{
	if (image_has_section(image, ".symtab") || image->binary->debug.elf)
		return format_require_lines(image, "with -g", problem);
	problem_set(problem,
		    "%s is stripped: install its debug file, or give --binary a copy that is "
		    "not stripped, built with -g",
		    image->path);
	return UNFIT;
}

static struct next_step next_for_gcc(const struct profile_data *data, const char *path)
{
	bool is_old = find_gcc_version(data) <= 11;

	/* GCC 11's ipa-profile pass crashes now and then on a profile that has indirect calls. */
	return format_next_flags((const char *[]){ WORD("-fauto-profile=%s", path),
						   is_old ? "-fno-ipa-profile" : NULL, NULL });
}

const struct format format_gcc = {
	.name = "gcc",
	.media_type = MEDIA_BINARY,
	.content = CONTENT_BRANCHES,
	.needs_binary = true,
	.needs_lines = true,
	.check = check_for_gcc,
	.write = write_gcc,
	.next = next_for_gcc,
};
