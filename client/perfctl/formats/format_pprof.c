/*
 * pprof's gzipped protocol buffer: samples and CPU time by function and line, JIT code included.
 * Messages that follow each other add up to one, so each piece is written as a Profile of its own.
 */
#include <fcntl.h>
#include <zlib.h>

#include "perfctl/formats/format.h"
#include "perfctl/profile/source_lines.h"
#include "perfctl/output/show.h"
#include "pprof.pb-c.h"

/* Each binary is given addresses of its own: this many, from a multiple of it. */
#define MAPPING_SPACING (UINT64_C(1) << 32)

/* Stands for the samples that perfd had no room for, so that the others keep their true shares. */
#define DROPPED "[dropped]"

struct writer {
	ProtobufCBuffer buffer;
	gzFile file;
	int error;
	bool has_cpu_time;
	int64_t n_strings;
	uint64_t n_mappings, n_functions, n_locations;
	uint64_t n_dropped;
	double ns_per_sample; /* In the entry that is being written. */
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
	struct writer *writer = (struct writer *)buffer;

	if (size > 0 && !writer->error && gzwrite(writer->file, data, size) == 0)
		writer->error = errno ?: EIO;
}

/* Writes a Profile that holds nothing but @item in its list @field. */
#define EMIT(writer, field, item) \
	do { \
		Pprof__Profile piece_ = PPROF__PROFILE__INIT; \
		__typeof__(item) item_ = (item); \
		piece_.n_##field = 1; \
		piece_.field = &item_; \
		pprof__profile__pack_to_buffer(&piece_, &(writer)->buffer); \
	} while (0)

/* Returns the string's index. The first must be the empty one. */
static int64_t add_string(struct writer *writer, const char *text)
{
	CLEANUP(freep) char *copy = text ? strdup(text) : NULL;

	if (text && !copy)
		writer->error = ENOMEM;
	if (!copy)
		return 0;
	EMIT(writer, strings, safe_text(copy));
	return writer->n_strings++;
}

static void add_sample_type(struct writer *writer, const char *type, const char *unit)
{
	Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;

	value.type = add_string(writer, type);
	value.unit = add_string(writer, unit);
	EMIT(writer, sample_types, &value);
}

static void add_function(struct writer *writer, const char *name, const char *file)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = ++writer->n_functions;
	function.name = add_string(writer, name);
	function.file_name = add_string(writer, file);
	EMIT(writer, functions, &function);
}

/* They lie in the last function unless @line is -1, and the last mapping unless @address is 0. */
static void add_samples(struct writer *writer, uint64_t address, int line, uint64_t count)
{
	Pprof__Line where = PPROF__LINE__INIT, *lines = &where;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	int64_t values[] = { count, (int64_t)((double)count * writer->ns_per_sample) };

	where.function_id = writer->n_functions;
	where.line = line;
	location.id = ++writer->n_locations;
	location.mapping_id = address ? writer->n_mappings : 0;
	location.address = address;
	location.n_lines = line >= 0;
	location.lines = &lines;
	EMIT(writer, locations, &location);

	sample.n_location_ids = 1;
	sample.location_ids = &location.id;
	sample.n_values = 1 + writer->has_cpu_time;
	sample.values = values;
	EMIT(writer, samples, &sample);
}

static void add_named_samples(struct writer *writer, const char *name, uint64_t count)
{
	if (count == 0)
		return;
	add_function(writer, name, NULL);
	add_samples(writer, 0, 0, count);
}

/* Returns the address that offset 0 is given. @image need not be open. */
static uint64_t add_mapping(struct writer *writer, json_object *entry, const struct image *image)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	uint64_t base = ++writer->n_mappings * MAPPING_SPACING;

	mapping.id = writer->n_mappings;
	mapping.file_offset = IMAGE_PAGE(image->segments[0].offset);
	mapping.start = base + mapping.file_offset;
	mapping.limit = base + MAPPING_SPACING;
	mapping.file_name = add_string(writer, image->path ?: entry_path(entry));
	mapping.build_id = add_string(writer, field_string(entry, "build_id"));
	mapping.has_functions = image->binary && image->binary->n_functions > 0;
	EMIT(writer, mappings, &mapping);
	return base;
}

static void add_file_samples(struct writer *writer, json_object *entry, const struct image *image,
			     const struct arcs *samples)
{
	CLEANUP(source_lines_deinit) struct source_lines lines = {};
	uint64_t base = add_mapping(writer, entry, image);
	const struct binary_function *last = NULL;
	const char *last_file = NULL;

	if (image->binary)
		source_lines_init(&lines, image);
	FOR_EACH_ARC (samples, sample) {
		const struct binary_function *function =
			image_segment_at(image, sample->from)
				? binary_function_at(image->binary, sample->from)
				: NULL;
		struct source_line line = { .number = -1 };

		if (function)
			line = source_lines_find(&lines, image_address(image, sample->from));
		if (function && (function != last || line.file != last_file)) {
			CLEANUP(freep) char *name = binary_function_name(function);

			add_function(writer, name, line.file);
			last = function;
			last_file = line.file;
		}
		add_samples(writer, base + sample->from, line.number, sample->count);
	}
}

/* A file that is not here any more, or is another build by now, goes without names. */
static int add_file(struct writer *writer, const struct profile_data *data, json_object *entry)
{
	CLEANUP(image_deinit) struct image found = {};
	CLEANUP(arcs_deinit) struct arcs samples = {};
	int status = catalog_read_rows(data->catalog, entry, NULL, &samples);

	if (!data->image.binary && image_open(&found, entry_path(entry)) == 0 &&
	    !catalog_entry_is_of(data->catalog, entry, &found))
		image_deinit(&found);
	arcs_merge(&samples);
	add_file_samples(writer, entry, data->image.binary ? &data->image : &found, &samples);
	add_named_samples(writer, DROPPED, field_u64(entry, "dropped_samples"));
	return status;
}

static int add_entry(struct writer *writer, const struct profile_data *data, json_object *entry)
{
	const char *function = field_string(entry, "function") ?: "[jit]";
	uint64_t n_samples = field_u64(entry, "samples");

	writer->ns_per_sample = (double)field_u64(entry, "cpu_ns") / (double)n_samples;
	writer->n_dropped += field_u64(entry, "dropped_samples");
	if (entry_is_kind(entry, "file"))
		return add_file(writer, data, entry);
	add_named_samples(writer, entry_is_kind(entry, "jit") ? function : entry_path(entry),
			  n_samples);
	return 0;
}

static int write_pprof(const struct profile_data *data, FILE *file)
{
	CLEANUP(closep) int fd = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
	struct writer writer = { .buffer.append = append, .file = gzdopen(fd, "w") };
	json_object *entry;
	int status = 0;

	if (!writer.file)
		return -errno;
	TAKE_FD(fd);
	writer.has_cpu_time = field_get(catalog_entry(data->catalog, 0), "cpu_ns");
	add_string(&writer, "");
	add_sample_type(&writer, "samples", "count");
	if (writer.has_cpu_time)
		add_sample_type(&writer, "cpu", "nanoseconds");

	for (size_t i = 0; status == 0 && (entry = catalog_entry(data->catalog, i)); i++)
		if (field_u64(entry, "samples") > 0 &&
		    profile_data_includes(data, &format_pprof, entry))
			status = add_entry(&writer, data, entry);
	if (!data->image.binary && data->catalog->n_dropped_samples > writer.n_dropped)
		add_named_samples(&writer, DROPPED,
				  data->catalog->n_dropped_samples - writer.n_dropped);
	if (gzclose(writer.file) != Z_OK && !writer.error)
		writer.error = errno ?: EIO;
	return status ?: -writer.error;
}

const struct format format_pprof = {
	.name = "pprof",
	.takes_all_binaries = true,
	.write = write_pprof,
	.consumer = "go",
	.arguments = "tool pprof -top FILE",
};
