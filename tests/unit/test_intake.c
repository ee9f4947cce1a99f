#include <sys/sysmacros.h>

#include "perf_records.h"
#include "source/live/intake.h"

#define KERNEL_ADDRESS 0xffffffff81000000

struct fixture {
	struct transcript seen;
	struct intake intake;
	struct cpu_activity cpu;
	struct blob blob;
};

static int set_up(void **state)
{
	struct fixture *f = *state = calloc(1, sizeof(*f));

	f->intake.sink = transcript_sink(&f->seen);
	f->intake.classify = classifier_for("x86_64");
	f->intake.channels[0].ns_per_unit = 1;
	return 0;
}

static int tear_down(void **state)
{
	free(*state);
	return 0;
}

static void take(struct fixture *f, const struct perf_event_header *record)
{
	intake_record(&f->intake, &f->cpu, false, record, 10);
}

static void take_sample(struct fixture *f, pid_t pid, struct sample_record record,
			const void *payload, size_t size)
{
	struct perf_event_header *header =
		add_record(&f->blob, PERF_RECORD_SAMPLE, 0, WORDS(PAIR(pid, pid), 10));

	blob_add(&f->blob, &record, sizeof(record));
	blob_add(&f->blob, payload, size);
	take(f, header);
}

static void test_only_processes_make_task_events(void **state)
{
	struct fixture *f = *state;

	take(f, add_task(&f->blob, 10, PERF_RECORD_FORK, 7, 7, 1));
	take(f, add_task(&f->blob, 10, PERF_RECORD_FORK, 7, 8, 7));
	take(f, add_comm(&f->blob, 10, 7, 8, "worker", 0));
	take(f, add_task(&f->blob, 10, PERF_RECORD_EXIT, 7, 8, 1));
	take(f, add_comm(&f->blob, 10, 7, 7, "gzip", PERF_RECORD_MISC_COMM_EXEC));
	take(f, add_comm(&f->blob, 10, 7, 7, "zip", 0));
	take(f, add_task(&f->blob, 10, PERF_RECORD_EXIT, 7, 7, 1));
	assert_string_equal(f->seen.text,
			    "fork(7<1)@10 exec(7:gzip)@10 rename(7:zip)@10 exit(7)@10 ");
}

static void test_a_mapping_identifies_its_file(void **state)
{
	struct fixture *f = *state;

	take(f, add_mmap(&f->blob, 10, 7, 0x400000, "/bin/gzip"));
	assert_int_equal(f->seen.last_mapping.end, 0x401000);
	assert_int_equal(f->seen.last_mapping.offset, 0x3000);
	assert_int_equal(f->seen.last_mapping.device, makedev(8, 1));
	assert_int_equal(f->seen.last_mapping.inode, 42);
	assert_int_equal(f->seen.last_mapping.generation, 5);
}

static void test_nothing_passes_from_outside_the_pid_namespace(void **state)
{
	struct fixture *f = *state;

	take(f, add_task(&f->blob, 10, PERF_RECORD_FORK, 0, 0, 0));
	take(f, add_mmap(&f->blob, 10, 0, 0x1000, "/secret"));
	take_sample(f, 0, (struct sample_record){}, NULL, 0);
	take_sample(f, -1, (struct sample_record){}, NULL, 0);
	assert_string_equal(f->seen.text, "");
	assert_int_equal(f->intake.n_foreign_samples, 1);
	assert_int_equal(f->intake.windows.n_windows, 0);
}

static void test_a_taps_samples_count_apart(void **state)
{
	struct fixture *f = *state;
	struct sample_record record = {
		.flags = RECORD_WINDOW, .period = 1000, .n_instructions = 9, .window_end = 2
	};

	take_sample(f, 7, record, NULL, 0);
	assert_int_equal(f->seen.last_sample.recording, 0);

	f->intake.channels[3] = (struct channel){ .recording = 77, .ns_per_unit = 0.5 };
	record.channel = 3;
	take_sample(f, 7, record, NULL, 0);
	assert_int_equal(f->seen.last_sample.recording, 77);
	assert_int_equal(f->seen.last_sample.cpu_ns, 500);
	assert_int_equal(f->intake.windows.n_windows, 1);
	assert_int_equal(f->intake.windows.n_instructions, 9);
	assert_int_equal(f->intake.windows.ends[2], 1);
	assert_int_equal(f->cpu.tap_load.n_samples, 1);
}

static void test_a_hardware_stack_is_reversed_and_keeps_its_flags(void **state)
{
	struct fixture *f = *state;
	const uint64_t flags = TYPED(BRANCH_RET) | BRANCH_MISPREDICTED | 12 << 4 | 3 << 24;

	take_sample(f, 7, (struct sample_record){ .flags = RECORD_HARDWARE, .n_branches = 2 },
		    WORDS(0x30, 0x40, flags | BRANCH_NOT_TAKEN, 0x10, 0x20, TYPED(BRANCH_CALL)));
	assert_string_equal(f->seen.text, "sample(7:10>20/4:30>40/6)@10 ");
	assert_int_equal(f->seen.last_flags, flags);
}

static void test_untyped_entries_are_classified_by_their_code(void **state)
{
	struct fixture *f = *state;
	struct sample_record record = { .flags = RECORD_HARDWARE | RECORD_CODE, .n_branches = 2 };
	const struct {
		struct branch branches[2];
		struct branch_code code[2];
	} payload = {
		{ { 0x30, 0x40, TYPED(BRANCH_COND) }, { 0x10, 0x20, TYPED(BRANCH_COND) } },
		{ { { 0xc3 }, 0 }, { { 0xe8, 1, 2, 3, 4 }, 15 } },
	};

	take_sample(f, 7, record, &payload, sizeof(payload));
	assert_string_equal(f->seen.text, "sample(7:10>20/4:30>40/0)@10 ");
}

static void test_kernel_addresses_pass_only_if_asked_for(void **state)
{
	struct fixture *f = *state;
	struct sample_record record = { .flags = RECORD_HARDWARE, .n_branches = 1 };

	take_sample(f, 7, record, WORDS(KERNEL_ADDRESS, 0x20, TYPED(BRANCH_SYSRET)));
	f->intake.kernel_branches = true;
	take_sample(f, 7, record, WORDS(KERNEL_ADDRESS, 0x20, TYPED(BRANCH_SYSRET)));
	assert_string_equal(f->seen.text, "sample(7:0>0/0)@10 sample(7:ffffffff81000000>20/8)@10 ");
}

static void test_a_run_of_empty_stacks_is_noticed(void **state)
{
	struct fixture *f = *state;
	struct sample_record record = { .flags = RECORD_HARDWARE };

	take_sample(f, 7, record, NULL, 0);
	take_sample(f, 7, record, NULL, 0);
	take_sample(f, 7, (struct sample_record){ .flags = RECORD_HARDWARE | RECORD_KERNEL }, NULL,
		    0);
	assert_int_equal(f->intake.n_empty_stacks, 2);
	record.n_branches = 1;
	take_sample(f, 7, record, WORDS(0x10, 0x20, 0));
	assert_int_equal(f->intake.n_empty_stacks, 0);
}

static void test_losses_and_throttling_are_counted(void **state)
{
	struct fixture *f = *state;
	const struct perf_event_header *lost =
		add_record(&f->blob, PERF_RECORD_LOST, 0, WORDS(1, 25));

	take(f, lost);
	intake_record(&f->intake, &f->cpu, true, lost, 10);
	assert_int_equal(f->intake.n_lost_records, 25);
	assert_string_equal(f->seen.text, "lost ");

	take(f, add_record(&f->blob, PERF_RECORD_THROTTLE, 0, NULL, 0));
	intake_record(&f->intake, &f->cpu, false,
		      add_record(&f->blob, PERF_RECORD_UNTHROTTLE, 0, NULL, 0), 50);
	assert_int_equal(f->cpu.throttled_ns, 40);

	take_sample(f, 7, (struct sample_record){}, NULL, 0);
	assert_int_equal(f->seen.last_sample.time_ns, 50);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_only_processes_make_task_events),
		TEST(test_a_mapping_identifies_its_file),
		TEST(test_nothing_passes_from_outside_the_pid_namespace),
		TEST(test_a_taps_samples_count_apart),
		TEST(test_a_hardware_stack_is_reversed_and_keeps_its_flags),
		TEST(test_untyped_entries_are_classified_by_their_code),
		TEST(test_kernel_addresses_pass_only_if_asked_for),
		TEST(test_a_run_of_empty_stacks_is_noticed),
		TEST(test_losses_and_throttling_are_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
