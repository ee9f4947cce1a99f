#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fixtures.h"
#include "stats/branch_list.h"

static void feed_branch(struct pipeline *pipeline, pid_t pid, uint64_t from)
{
	feed_sample(pipeline, pid, 1, &(struct branch){ from, from + 2, TYPED(BRANCH_UNCOND) }, 1);
}

static uint64_t count_from(struct pipeline *pipeline, pid_t pid, uint64_t from)
{
	CLEANUP(function_index_deinit)
	struct function_index index =
		function_index_make(process_table_find(&pipeline->processes, pid), false);
	CLEANUP(branch_list_deinit) struct branch_list list = {};

	assert_int_equal(branch_list_init(&list, &index, true), 0);
	for (size_t i = 0; i < list.n_branches; i++)
		if (list.branches[i].edge->from == from)
			return list.branches[i].site_count;
	return 0;
}

static void test_a_flood_costs_neither_hot_edges_nor_other_processes(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();
	struct cap *cap = &pipeline->caps[CAP_EDGES];

	cap->limit = 1000;
	feed_branch(pipeline, 2, 0x500);
	for (uint64_t i = 0; i < 20000; i++) {
		feed_branch(pipeline, 1, 0x100);
		feed_branch(pipeline, 1, 0x1000 + 4 * i);
		assert_true(cap->used <= cap->limit);
	}
	assert_true(cap->reached > 0);
	assert_int_equal(count_from(pipeline, 1, 0x100), 20000);
	assert_int_equal(count_from(pipeline, 2, 0x500), 1);
}

static void test_a_hot_instruction_keeps_its_rare_target(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();

	pipeline->caps[CAP_EDGES].limit = 1000;
	feed_sample(pipeline, 1, 1, &(struct branch){ 0x100, 0x101, TYPED(BRANCH_UNCOND) }, 1);
	for (uint64_t i = 0; i < 5000; i++) {
		feed_branch(pipeline, 1, 0x100);
		feed_branch(pipeline, 1, 0x1000 + 4 * i);
	}
	assert_int_equal(count_from(pipeline, 1, 0x100), 5001);
}

static void test_processes_past_the_cap_count_in_the_totals(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();

	pipeline->caps[CAP_PROCESSES].limit = 10;
	for (pid_t pid = 1; pid <= 30; pid++)
		feed_branch(pipeline, pid, 0x100);
	assert_int_equal(pipeline->caps[CAP_PROCESSES].reached, 20);
	assert_int_equal(pipeline->stats.tally.total.of[COUNT_TAKEN], 30);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_flood_costs_neither_hot_edges_nor_other_processes),
		cmocka_unit_test(test_a_hot_instruction_keeps_its_rare_target),
		cmocka_unit_test(test_processes_past_the_cap_count_in_the_totals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
