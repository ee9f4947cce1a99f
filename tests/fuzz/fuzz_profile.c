/*
 * What `perfctl annotate` and `perfctl export` get from perfd, for this very program. The bytes are
 * read as a JSON reply for the one, and as branches for the other. fuzz_recording.c has the files.
 */
#include "perfctl/formats/format.h"
#include "perfctl/formats/script.h"
#include "perfctl/annotate/annotation.h"
#include "profile/epoch.h"

struct fuzzed_row {
	uint16_t from, to, caller;
	uint8_t run, kind;
};

static void count_row(struct table *table, struct tally *tally, uint32_t object, uint32_t base,
		      const struct fuzzed_row *row, uint32_t *stack)
{
	uint32_t site = table_add_site(table, location_make(object, base + row->caller));
	struct edge edge = { location_make(row->from % 16 ? object : 0, base + row->from),
			     location_make(row->to % 16 ? object : 0, base + row->to), *stack,
			     row->kind % N_BRANCH_TYPES, row->run };

	*stack = table_add_frame(table, row->caller % 4 ? *stack : 0, site);
	rows_append(&tally->stacks, (struct row){ 1, 0, *stack });
	rows_append(&tally->edges, (struct row){ 1 + row->run, 0, table_add_edge(table, &edge) });
	tally->counts.of[COUNT_SAMPLES]++;
}

static void make_file(struct bytes input, const struct image *image, struct buffer *out)
{
	CLEANUP(table_freep) struct table *table = table_new();
	CLEANUP(tallies_deinit) struct tallies tallies = {};
	struct tally *tally = tallies_get(&tallies, table_add_series(table, &(struct series){}));
	uint32_t object = table_add_object(
		table, &(struct object){ .kind = OBJECT_FILE,
					 .path = texts_add(&table->texts, image->path) });
	struct fuzzed_row row;
	uint32_t stack = 0;

	while (input.left >= sizeof(row)) {
		bytes_copy(&input, &row, sizeof(row));
		count_row(table, tally, object, image_layout(image)->segments[0].offset, &row,
			  &stack);
	}
	tallies_close(&tallies, table, 1, 2);
	if (recording_file_write(&(struct recording_header){}, table, out) < 0)
		abort();
}

static void write_formats(struct bytes input, const struct image *image)
{
	static const struct format *const formats[] = {
		&format_folded, &format_bolt,	 &format_propeller,
		&format_llvm,	&format_autofdo, &format_perf_script,
	};
	CLEANUP(profile_data_deinit) struct profile_data data = { .image = *image };
	CLEANUP(fclosep) FILE *file = fopen("/dev/null", "we");

	make_file(input, image, &data.file);
	if (!file || profile_data_load(&data, WITH_STACKS | WITH_EDGES, true) < 0 ||
	    profile_data_focus(&data) < 0 || profile_data_keep_stacks_of_image(&data) < 0 ||
	    script_write_contexts(&data, file) < 0)
		abort();
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (formats[i]->write(&data, file) < 0)
			abort();

	/* These read DWARF, which is slow. */
	if (input.left % 64 == 63) {
		data.options.gcc_version = 16;
		format_gcc.write(&data, file);
		format_pprof.write(&data, file);
	}
	data.image = (struct image){};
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
	write_formats((struct bytes){ data, MIN(size, 1024) }, &image);
	if (annotation_build(&input, document) < 0)
		abort();
	return 0;
}
