#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fixtures.h"

#define SPECULATION(value) ((uint64_t)(value) << 24)
#define EXTENDED(value) (TYPED(BRANCH_EXTENDED) | (uint64_t)(value) << 26)

#define COUNT(...) \
	count((struct branch[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct branch[]){ __VA_ARGS__ })))

static struct counts count(const struct branch *branches, size_t n)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();

	feed_sample(pipeline, 1, 1, branches, n);
	feed_end(pipeline);
	return pipeline->ledger.total;
}

static void test_a_conditional_to_itself_is_backward(void **state)
{
	struct counts counts = COUNT({ 10, 11, TYPED(BRANCH_COND) }, { 10, 10, TYPED(BRANCH_COND) },
				     { 10, 9, TYPED(BRANCH_COND) }, { 10, 20, TYPED(BRANCH_CALL) });

	assert_int_equal(counts.of[COUNT_FORWARD], 1);
	assert_int_equal(counts_backward(&counts), 2);
}

static void test_crossings_are_aligned_and_exclusive(void **state)
{
	struct counts counts = COUNT(
		{ 0x1000, 0x1fff, TYPED(BRANCH_RET) }, { 0xfff, 0x1000, TYPED(BRANCH_RET) },
		{ 0x1000, 0x1fffff, TYPED(BRANCH_RET) }, { 0x1fffff, 0x200000, TYPED(BRANCH_RET) });

	assert_int_equal(counts.of[COUNT_CROSS_4K], 2);
	assert_int_equal(counts.of[COUNT_CROSS_2M], 1);
}

static void test_an_unknown_type_crosses_nothing(void **state)
{
	struct counts counts =
		COUNT({ 1, 1 << 30, BRANCH_MISPREDICTED }, { 1, 1 << 30, EXTENDED(8) });

	assert_int_equal(counts.of[COUNT_TAKEN], 2);
	assert_int_equal(counts.of[COUNT_TYPE + BRANCH_UNKNOWN], 2);
	assert_int_equal(counts.of[COUNT_MISPREDICTED], 1);
	assert_int_equal(counts.of[COUNT_CROSS_2M], 0);
}

static void test_what_never_ran_is_not_a_branch(void **state)
{
	uint64_t flags = TYPED(BRANCH_COND) | BRANCH_MISPREDICTED;
	struct counts counts = COUNT({ 0, 5, flags }, { 1, 5, flags | SPECULATION(1) },
				     { 1, 3, TYPED(BRANCH_COND) | BRANCH_NOT_TAKEN });
	struct counts expected = {
		.of[COUNT_SAMPLES] = 1,
		.of[COUNT_RUNS] = 1,
		.of[COUNT_NOT_TAKEN] = 1,
		.of[COUNT_SPECULATION + SPECULATION_WRONG_PATH] = 1,
	};

	assert_memory_equal(&counts, &expected, sizeof(counts));
}

static void test_extended_names_follow_the_data(void **state)
{
	unsigned int type = branch_kind(&(struct branch){ 1, 2, EXTENDED(3) }) & KIND_TYPE_MASK;

	assert_string_equal(branch_type_name(type, 0), "ARCH_1");
	assert_string_equal(branch_type_name(type, MEASURED_ARM64), "ARM64_FIQ");
	assert_string_equal(branch_type_name(type - 1, MEASURED_ARM64), "FAULT_INST");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_conditional_to_itself_is_backward),
		cmocka_unit_test(test_crossings_are_aligned_and_exclusive),
		cmocka_unit_test(test_an_unknown_type_crosses_nothing),
		cmocka_unit_test(test_what_never_ran_is_not_a_branch),
		cmocka_unit_test(test_extended_names_follow_the_data),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
