#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fixtures.h"

static const char *path_at(struct pipeline *pipeline, pid_t pid, uint64_t address)
{
	const struct mapping *mapping =
		address_space_find(process_table_find(&pipeline->processes, pid)->space, address);

	return mapping ? mapping->code->path : "(none)";
}

static void test_a_mapping_replaces_only_what_it_overlaps(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();

	feed_mapping(pipeline, 1, 0x1000, 0x5000, "/a (deleted)");
	feed_mapping(pipeline, 1, 0x6000, 0x8000, "/b");
	feed_mapping(pipeline, 1, 0x2000, 0x3000, "/c");
	feed_mapping(pipeline, 1, 0x4000, 0x7000, "/d");
	assert_string_equal(path_at(pipeline, 1, 0x1fff), "/a");
	assert_string_equal(path_at(pipeline, 1, 0x2000), "/c");
	assert_string_equal(path_at(pipeline, 1, 0x3000), "/a");
	assert_string_equal(path_at(pipeline, 1, 0x6fff), "/d");
	assert_string_equal(path_at(pipeline, 1, 0x7000), "/b");
	assert_string_equal(path_at(pipeline, 1, 0x8000), "(none)");
	assert_int_equal(pipeline->caps[CAP_MAPPINGS].used, 5);
}

static void test_a_child_has_its_own_copy_until_it_executes(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();

	feed_mapping(pipeline, 1, 0x1000, 0x2000, "/parent");
	pipeline->sink.task(pipeline, &(struct task_event){ TASK_FORK, .pid = 2, .parent = 1 });
	feed_mapping(pipeline, 1, 0x1000, 0x2000, "/later");
	assert_string_equal(path_at(pipeline, 2, 0x1000), "/parent");

	pipeline->sink.task(pipeline, &(struct task_event){ TASK_EXEC, .pid = 2, .comm = "new" });
	assert_string_equal(path_at(pipeline, 2, 0x1000), "(none)");
	assert_string_equal(path_at(pipeline, 1, 0x1000), "/later");
}

static void test_past_the_cap_no_old_name_is_left_to_mislead(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();

	pipeline->caps[CAP_MAPPINGS].limit = 2;
	feed_mapping(pipeline, 1, 0x1000, 0x9000, "/old");
	feed_mapping(pipeline, 1, 0x2000, 0x3000, "/new");
	assert_string_equal(path_at(pipeline, 1, 0x2000), "(none)");
	assert_int_equal(pipeline->caps[CAP_MAPPINGS].reached, 1);
}

static void test_one_user_cannot_take_all_mappings(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();
	struct cap *cap = &pipeline->caps[CAP_MAPPINGS];

	cap->limit = 100;
	for (pid_t pid = 1; pid <= 201; pid++) {
		pipeline->sink.task(pipeline, &(struct task_event){ TASK_FORK, .pid = pid });
		process_table_find(&pipeline->processes, pid)->uid = pid <= 200 ? 1000 : 1001;
		feed_mapping(pipeline, pid, 0x1000, 0x2000, "/program");
	}
	assert_int_equal(cap->used, 75 + 1);
	assert_string_equal(path_at(pipeline, 200, 0x1000), "(none)");
	assert_string_equal(path_at(pipeline, 201, 0x1000), "/program");

	pipeline->sink.task(pipeline, &(struct task_event){ TASK_EXEC, .pid = 1, .comm = "new" });
	feed_mapping(pipeline, 200, 0x1000, 0x2000, "/program");
	assert_string_equal(path_at(pipeline, 200, 0x1000), "/program");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_one_user_cannot_take_all_mappings),
		cmocka_unit_test(test_a_mapping_replaces_only_what_it_overlaps),
		cmocka_unit_test(test_a_child_has_its_own_copy_until_it_executes),
		cmocka_unit_test(test_past_the_cap_no_old_name_is_left_to_mislead),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
