#include "perf_records.h"
#include "process/hosts.h"
#include "process/process.h"
#include "process/shared.h"

#define BOOT_NS (1700000000 * NS_PER_S)
#define STARTED_NS (300 * NS_PER_S)
#define HOURS_NS(n) ((n)*3600 * NS_PER_S)

static void test_a_suspend_does_not_make_a_program_newer_than_its_files(void **state)
{
	struct process_table table = { &host_procfs, .to_realtime_ns = BOOT_NS };
	struct process seen = { .table = &table }, found_later = seen;

	process_set_start(&seen, STARTED_NS);
	table.to_boottime_ns += HOURS_NS(8);
	table.to_realtime_ns += HOURS_NS(8);
	process_set_start(&found_later, STARTED_NS);

	assert_int_equal(process_image_file_ns(&seen), BOOT_NS + STARTED_NS);
	assert_int_equal(process_image_file_ns(&found_later), BOOT_NS + STARTED_NS);
}

static void test_nor_does_setting_the_clock_back(void **state)
{
	struct process_table table = { &host_procfs, .to_realtime_ns = BOOT_NS };
	struct process process = { .table = &table };

	process_set_start(&process, STARTED_NS);
	table.to_realtime_ns -= HOURS_NS(1);
	assert_int_equal(process_image_file_ns(&process), BOOT_NS + STARTED_NS - HOURS_NS(1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_suspend_does_not_make_a_program_newer_than_its_files),
		cmocka_unit_test(test_nor_does_setting_the_clock_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
