#include <sys/mman.h>
#include <zstd.h>

#include "base/log.h"
#include "perf_records.h"
#include "source/perf_data/record_stream.h"
#include "source/perf_data/player.h"

#define BASIC (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_BRANCH_STACK)
#define FEATURE_ARCH 6
#define FILE_HEADER_SIZE 104

struct fixture {
	struct blob file;
	struct transcript seen;
	struct replay_summary summary;
};

static struct perf_event_attr attr_with(uint64_t sample_type, uint64_t branch_type)
{
	return (struct perf_event_attr){ .size = sizeof(struct perf_event_attr),
					 .sample_type = sample_type,
					 .sample_id_all = 1,
					 .branch_sample_type =
						 PERF_SAMPLE_BRANCH_ANY | branch_type };
}

static void add_event(struct blob *file, struct perf_event_attr attr, uint64_t id)
{
	struct perf_event_header *record;

	if (file->size == 0) {
		blob_add(file, "PERFILE2", 8);
		blob_add(file, WORDS(16));
	}
	record = add_record(file, PERF_FILE_RECORD_ATTR, 0, &attr, sizeof(attr));
	blob_add(file, &id, sizeof(id));
	record->size += sizeof(id);
}

static void add_sample(struct blob *file, uint64_t time_ns, uint64_t from, uint64_t flags)
{
	add_record(file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		   WORDS(0x99, PAIR(7, 8), time_ns, 1, from, 0x20, flags));
}

static int set_up(void **state)
{
	struct fixture *f = *state = calloc(1, sizeof(*f));

	add_event(&f->file, attr_with(BASIC, 0), 1);
	return 0;
}

static int tear_down(void **state)
{
	free(*state);
	return 0;
}

static int play_part(struct fixture *f, size_t size)
{
	struct sink sink = transcript_sink(&f->seen);
	int fds[2];

	assert_int_equal(pipe(fds), 0);
	assert_int_equal(write(fds[1], f->file.bytes, size), size);
	close(fds[1]);
	f->seen.text[0] = '\0';
	return perf_data_play(fds[0], "test", &sink, &f->summary);
}

static const char *play(struct fixture *f)
{
	assert_int_equal(play_part(f, f->file.size), 0);
	assert_false(f->summary.truncated);
	return f->seen.text;
}

static void test_records_are_sorted_across_rounds(void **state)
{
	struct fixture *f = *state;

	add_sample(&f->file, 30, 0xa, 0);
	add_task(&f->file, 10, PERF_RECORD_FORK, 7, 7, 1);
	add_record(&f->file, PERF_FILE_RECORD_FINISHED_ROUND, 0, NULL, 0);
	add_sample(&f->file, 50, 0xc, 0);
	add_mmap(&f->file, 20, 7, 0x1000, "/a");
	add_record(&f->file, PERF_FILE_RECORD_FINISHED_ROUND, 0, NULL, 0);
	add_sample(&f->file, 40, 0xb, 0);
	assert_string_equal(play(f), "fork(7<1)@10 map(7:/a)@20 sample(7:a>20/0)@30 "
				     "sample(7:b>20/0)@40 sample(7:c>20/0)@50 end@50");
}

static void test_every_field_before_the_stack_is_skipped(void **state)
{
	struct perf_event_attr attr =
		attr_with(BASIC | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
				  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
				  PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
				  PERF_SAMPLE_WEIGHT,
			  PERF_SAMPLE_BRANCH_HW_INDEX | PERF_SAMPLE_BRANCH_TYPE_SAVE);
	struct fixture *f = *state;

	attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
	attr.freq = 1;
	attr.sample_freq = 4000;
	f->file.size = 0;
	add_event(&f->file, attr, 1);
	add_record(&f->file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
		   WORDS(1, 0x99, PAIR(0, 0), 10, 9, 1, 9, 9, 9, /* The counters: */ 2, 9, 9, 9, 9,
			 9,
			 /* the call chain: */ 1, 9, /* raw: */ PAIR(12, 9), 9, /* the stack: */ 2,
			 9, 0x30, 0x40, TYPED(BRANCH_RET), 0x10, 0x20, TYPED(BRANCH_CALL), 9));
	assert_string_equal(play(f), "sample(0:10>20/4:30>40/6)@10 end@10");
	assert_true(f->seen.last_sample.kernel);
	assert_int_equal(f->seen.last_sample.ip, 0x99);
	assert_int_equal(f->seen.last_sample.cpu_ns, 250000);
	assert_int_equal(f->summary.frequency_hz, 4000);
}

static void test_each_event_has_its_own_layout(void **state)
{
	const uint64_t common = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	struct fixture *f = *state;

	f->file.size = 0;
	add_event(&f->file, attr_with(common, 0), 9);
	add_event(&f->file, attr_with(common | PERF_SAMPLE_CPU | PERF_SAMPLE_BRANCH_STACK, 0), 5);
	add_record(&f->file, PERF_RECORD_SAMPLE, 0, WORDS(9, PAIR(6, 6), 10));
	add_record(&f->file, PERF_RECORD_SAMPLE, 0, WORDS(5, PAIR(7, 7), 20, 1, 1, 0xa, 0xb, 0));
	add_record(&f->file, PERF_RECORD_EXIT, 0,
		   WORDS(PAIR(7, 1), PAIR(7, 1), 30, PAIR(7, 7), 30, 1, 5));
	assert_string_equal(play(f), "sample(7:a>b/0)@20 exit(7)@30 end@30");

	add_record(&f->file, PERF_RECORD_SAMPLE, 0, WORDS(4, PAIR(6, 6), 10));
	assert_int_equal(play_part(f, f->file.size), -EBADMSG);
}

static void test_one_event_counts_on_each_kind_of_core(void **state)
{
	static const uint64_t configs[] = { PAIR(0, 10), PAIR(0, 4), PAIR(1, 4) };
	struct perf_event_attr attr = attr_with(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
							PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
						0);
	struct fixture *f = *state;

	f->file.size = 0;
	for (uint64_t id = 1; id <= ARRAY_SIZE(configs); id++) {
		attr.config = configs[id - 1];
		add_event(&f->file, attr, id);
	}
	for (uint64_t id = 1; id <= ARRAY_SIZE(configs); id++)
		add_record(&f->file, PERF_RECORD_SAMPLE, 0,
			   WORDS(id, PAIR(id, id), 10, 2, PERF_CONTEXT_USER, 0xa));
	assert_string_equal(play(f), "sample(1)@10 sample(2)@10 end@10");
}

static void test_a_second_event_adds_no_cpu_time(void **state)
{
	struct perf_event_attr attr = attr_with(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
							PERF_SAMPLE_TIME | PERF_SAMPLE_BRANCH_STACK,
						0);
	struct fixture *f = *state;

	f->file.size = 0;
	attr.freq = true;
	attr.sample_freq = 1000;
	for (attr.config = 0; attr.config < 2; attr.config++)
		add_event(&f->file, attr, attr.config + 1);
	for (uint64_t id = 1; id <= 2; id++) {
		add_record(&f->file, PERF_RECORD_SAMPLE, 0,
			   WORDS(id, PAIR(7, 7), id, 1, 0xa, 0xb, 0));
		play(f);
		assert_int_equal(f->seen.last_sample.cpu_ns, id == 1 ? NS_PER_MS : 0);
	}
}

static void test_the_limit_on_frames_is_for_both_parts(void **state)
{
	struct perf_event_attr attr =
		attr_with(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN, 0);
	struct fixture *f = *state;

	f->file.size = 0;
	attr.sample_max_stack = 3;
	add_event(&f->file, attr, 1);
	add_record(&f->file, PERF_RECORD_SAMPLE, 0,
		   WORDS(PAIR(7, 7), 10, 5, PERF_CONTEXT_KERNEL, 0xa, PERF_CONTEXT_USER, 0xb, 0xc));
	play(f);
	assert_true(f->seen.last_sample.user_chain.is_cut);
	assert_false(f->seen.last_sample.kernel_chain.is_cut);
}

static void test_types_that_were_not_asked_for_are_not_trusted(void **state)
{
	struct fixture *f = *state;

	add_sample(&f->file, 10, 0xa, TYPED(5) | BRANCH_MISPREDICTED | BRANCH_NOT_TAKEN);
	play(f);
	assert_int_equal(f->seen.last_flags, BRANCH_MISPREDICTED);
}

static void test_code_is_read_once_until_the_mappings_change(void **state)
{
	const struct {
		uint64_t feature;
		uint32_t size;
		char name[12];
	} architecture = { FEATURE_ARCH, 12, "x86_64" };
	struct fixture *f = *state;

	f->seen.code = (const uint8_t[]){ 0xe8, 1, 0, 0, 0, 0xc3 };
	f->seen.code_size = 6;
	add_record(&f->file, PERF_FILE_RECORD_FEATURE, 0, &architecture, sizeof(architecture));
	add_sample(&f->file, 1, 0x1000, 0);
	add_sample(&f->file, 2, 0x1005, 0);
	add_sample(&f->file, 3, 0x1006, 0);
	add_mmap(&f->file, 4, 7, 0x1000, "/b");
	add_sample(&f->file, 5, 0x1000, 0);
	assert_string_equal(play(f),
			    "sample(7:1000>20/4)@1 sample(7:1005>20/6)@2 "
			    "sample(7:1006>20/0)@3 map(7:/b)@4 sample(7:1000>20/4)@5 end@5");
	assert_int_equal(f->seen.n_code_reads, 2);
	assert_string_equal(f->summary.architecture, "x86_64");
}

static void test_a_mapping_gets_its_files_build_id(void **state)
{
	const struct {
		int32_t pid;
		char id[24];
		char path[4];
	} record = { -1, "sixteen bytes id", "/a" };
	struct fixture *f = *state;

	add_mmap(&f->file, 1, 7, 0x1000, "/a");
	add_record(&f->file, PERF_FILE_RECORD_BUILD_ID, PERF_RECORD_MISC_USER, &record,
		   sizeof(record));
	add_sample(&f->file, 2, 0xa, 0);
	play(f);
	assert_int_equal(f->seen.last_mapping.build_id.size, 16);
	assert_memory_equal(f->seen.last_mapping.build_id.bytes, record.id, 16);
}

static void test_a_record_may_span_compressed_ones(void **state)
{
	struct fixture *f = *state;
	struct blob plain = {};
	uint8_t packed[8 + 256] = {};
	uint64_t size;

	add_sample(&plain, 10, 0xa, 0);
	add_sample(&plain, 20, 0xb, 0);

	size = ZSTD_compress(packed, 256, plain.bytes, 75, 1);
	add_record(&f->file, PERF_FILE_RECORD_COMPRESSED, 0, packed, size);
	add_record(&f->file, PERF_FILE_RECORD_FINISHED_ROUND, 0, "odd", 3);

	size = ZSTD_compress(packed + 8, 256, plain.bytes + 75, plain.size - 75, 1);
	memcpy(packed, &size, sizeof(size));
	add_record(&f->file, PERF_FILE_RECORD_COMPRESSED2, 0, packed, roundup(8 + size, 8));
	assert_string_equal(play(f), "sample(7:a>20/0)@10 sample(7:b>20/0)@20 end@20");

	add_record(&f->file, PERF_FILE_RECORD_COMPRESSED, 0, "not zstd", 8);
	assert_int_equal(play_part(f, f->file.size), -EBADMSG);
}

static void test_trace_data_after_a_record_is_skipped(void **state)
{
	struct fixture *f = *state;

	add_record(&f->file, PERF_FILE_RECORD_AUXTRACE, 0, WORDS(16, 0));
	blob_add(&f->file, WORDS(0, 0));
	add_record(&f->file, PERF_FILE_RECORD_TRACING_DATA, 0, "\10\0\0", 4);
	blob_add(&f->file, WORDS(0));
	add_record(&f->file, PERF_RECORD_LOST, 0, WORDS(1, 12));
	add_sample(&f->file, 10, 0xa, 0);
	assert_string_equal(play(f), "sample(7:a>20/0)@10 end@10");
	assert_int_equal(f->summary.n_lost, 12);
}

/* Returns where the first sample ends. */
static size_t make_file_mode(struct blob *file, size_t attr_size)
{
	const struct perf_event_attr attr = attr_with(BASIC, 0);
	const uint64_t entry_size = attr_size + 16, data = FILE_HEADER_SIZE + entry_size;
	const uint64_t sample_size = 64, table = data + 2 * sample_size;

	*file = (struct blob){};
	blob_add(file, "PERFILE2", 8);
	blob_add(file, WORDS(FILE_HEADER_SIZE, entry_size, FILE_HEADER_SIZE, entry_size, data,
			     2 * sample_size, 0, 0, 1 << FEATURE_ARCH, 0, 0, 0));
	blob_add(file, &attr, MIN(attr_size, sizeof(attr)));
	file->size = data;
	add_sample(file, 10, 0xa, 0);
	add_sample(file, 20, 0xb, 0);
	blob_add(file, WORDS(table + 16, 12));
	blob_add(file, "\10\0\0\0ppc64le", 12);
	return data + sample_size;
}

static void test_attributes_may_have_any_size(void **state)
{
	struct fixture *f = *state;

	for (size_t size = 80; size <= 256; size += 8) {
		make_file_mode(&f->file, size);
		assert_string_equal(play(f), "sample(7:a>20/0)@10 sample(7:b>20/0)@20 end@20");
		assert_string_equal(f->summary.architecture, "ppc64le");
	}
}

static void test_a_file_cut_anywhere_yields_what_it_holds(void **state)
{
	struct fixture *f = *state;
	size_t first_sample_end = make_file_mode(&f->file, 128);

	for (size_t size = 0; size < f->file.size; size++) {
		int r = play_part(f, size);

		assert_int_equal(r == 0, size >= first_sample_end);
		if (r < 0)
			continue;
		assert_true(f->summary.truncated);
		assert_non_null(skip_prefix(f->seen.text, "sample(7:a>20/0)@10 "));
	}
}

static void test_malformed_records_are_refused(void **state)
{
	struct fixture *f = *state;
	size_t good_size;

	add_sample(&f->file, 10, 0xa, 0);
	good_size = f->file.size;

	add_record(&f->file, PERF_RECORD_SAMPLE, 0, WORDS(0x99, PAIR(7, 7), 20, 1ULL << 61));
	assert_int_equal(play_part(f, f->file.size), -EBADMSG);

	f->file.size = good_size;
	add_record(&f->file, PERF_RECORD_COMM, 0, "\7\0\0\0\7\0\0\0unending", 16);
	assert_int_equal(play_part(f, f->file.size), -EBADMSG);

	f->file.size = good_size;
	add_record(&f->file, PERF_RECORD_SAMPLE, 0, NULL, 0)->size = 0;
	assert_int_equal(play_part(f, f->file.size), -EBADMSG);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_records_are_sorted_across_rounds),
		TEST(test_every_field_before_the_stack_is_skipped),
		TEST(test_each_event_has_its_own_layout),
		TEST(test_one_event_counts_on_each_kind_of_core),
		TEST(test_a_second_event_adds_no_cpu_time),
		TEST(test_the_limit_on_frames_is_for_both_parts),
		TEST(test_types_that_were_not_asked_for_are_not_trusted),
		TEST(test_code_is_read_once_until_the_mappings_change),
		TEST(test_a_mapping_gets_its_files_build_id),
		TEST(test_a_record_may_span_compressed_ones),
		TEST(test_trace_data_after_a_record_is_skipped),
		TEST(test_attributes_may_have_any_size),
		TEST(test_a_file_cut_anywhere_yields_what_it_holds),
		TEST(test_malformed_records_are_refused),
	};

	log_set_level(LOG_CRIT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
