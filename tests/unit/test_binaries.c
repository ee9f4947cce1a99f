#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fixtures.h"
#include "profile/binaries.h"
#include "query/query.h"

#define WRONG_PATH ((uint64_t)SPECULATION_WRONG_PATH << 24)

struct subject {
	struct pipeline *pipeline;
	struct profile profile;
	struct binaries binaries;
};

static void subject_deinit(struct subject *subject)
{
	binaries_deinit(&subject->binaries);
	profile_deinit(&subject->profile);
	fixture_pipeline_free(subject->pipeline);
}

static void feed(struct subject *subject, const struct branch *branches, size_t n)
{
	CLEANUP(query_deinit) struct query query = {};

	feed_mapping(subject->pipeline, 1, 0x1000, 0x2000, "/program");
	feed_mapping(subject->pipeline, 1, 0x8000, 0x9000, "/library");
	feed_sample(subject->pipeline, 1, 1, branches, n);
	feed_end(subject->pipeline);
	assert_int_equal(query_init(&query, subject->pipeline->store, &SELECTION_ALL, WITH_EDGES),
			 0);
	assert_int_equal(query_profile(&query, WITH_EDGES, true, &subject->profile), 0);
	assert_int_equal(binaries_init(&subject->binaries, &subject->profile), 0);
}

static uint32_t find_binary(const struct subject *subject, const char *path)
{
	for (uint32_t i = 1; i < subject->binaries.set.n; i++)
		if (streq(binaries_get(&subject->binaries, i)->path, path))
			return i;
	fail();
	return 0;
}

static uint64_t count_of(struct subject *subject, const char *path, uint64_t from, uint64_t to,
			 uint32_t run)
{
	CLEANUP(set_deinit) struct set rows = {};
	uint64_t count = 0;

	assert_int_equal(binaries_rows(&subject->binaries, find_binary(subject, path), &rows), 0);
	for (uint32_t i = 1; i < rows.n; i++) {
		const struct binary_row *row = (struct binary_row *)rows.items + i;

		count += row->from == from && row->to == to && row->run == run ? row->count : 0;
	}
	return count;
}

static uint64_t count_branches(const struct subject *subject)
{
	return binaries_get(&subject->binaries, find_binary(subject, "/program"))->n_branches;
}

static void test_layouts_add_up(void **state)
{
	CLEANUP(subject_deinit) struct subject subject = { fixture_pipeline_new() };

	feed_mapping(subject.pipeline, 2, 0x55000, 0x56000, "/program");
	feed_sample(subject.pipeline, 2, 1, &(struct branch){ 0x55010, 0x55020 }, 1);
	feed(&subject, &(struct branch){ 0x1010, 0x1020 }, 1);
	assert_int_equal(count_of(&subject, "/program", 0x10, 0x20, 0), 2);
}

static void test_a_run_crosses_branches_that_were_not_taken(void **state)
{
	static const struct branch branches[] = {
		{ 0x1010, 0x1020, TYPED(BRANCH_COND) },
		{ 0x1024, 0x1026, TYPED(BRANCH_COND) | BRANCH_NOT_TAKEN },
		{ 0x1028, 0x1500, TYPED(BRANCH_COND) | WRONG_PATH },
		{ 0x1030, 0x1100, TYPED(BRANCH_CALL) },
	};
	CLEANUP(subject_deinit) struct subject subject = { fixture_pipeline_new() };

	feed(&subject, branches, ARRAY_SIZE(branches));
	assert_int_equal(count_of(&subject, "/program", 0x10, 0x20, 0x11), 1);
	assert_int_equal(count_of(&subject, "/program", 0x30, 0x100, 0), 1);
	assert_int_equal(count_branches(&subject), 2);
}

static void test_no_run_crosses_a_gap_or_an_interrupt(void **state)
{
	static const struct branch branches[] = {
		{ 0x1010, 0x1020 }, { 0, 0 },
		{ 0x1030, 0x1040 }, { 0x1044, UINT64_C(0xffffffff81000000) },
		{ 0x1050, 0x1060 }, { 0x1064, 0x1900, TYPED(BRANCH_IRQ) },
		{ 0x1070, 0x1080 }, { 0x1004, 0x1090 },
	};
	CLEANUP(subject_deinit) struct subject subject = { fixture_pipeline_new() };

	feed(&subject, branches, ARRAY_SIZE(branches));
	assert_int_equal(count_branches(&subject), 5);
	FOR_EACH_ROW (&subject.profile.edges, row)
		assert_int_equal(table_edge(subject.profile.table, row->id)->run, 0);
}

static void test_a_call_into_a_library_shows_no_address_of_the_other_side(void **state)
{
	static const struct branch branches[] = { { 0x1010, 0x8020 }, { 0x8030, 0x1015 } };
	CLEANUP(subject_deinit) struct subject subject = { fixture_pipeline_new() };

	feed(&subject, branches, ARRAY_SIZE(branches));
	assert_int_equal(count_of(&subject, "/program", 0x10, OFFSET_ELSEWHERE, 0), 1);
	assert_int_equal(count_of(&subject, "/program", OFFSET_ELSEWHERE, 0x15, 0), 1);
	assert_int_equal(count_of(&subject, "/library", OFFSET_ELSEWHERE, 0x20, 0x11), 1);
	assert_int_equal(count_of(&subject, "/library", 0x30, OFFSET_ELSEWHERE, 0), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_layouts_add_up),
		cmocka_unit_test(test_a_run_crosses_branches_that_were_not_taken),
		cmocka_unit_test(test_no_run_crosses_a_gap_or_an_interrupt),
		cmocka_unit_test(test_a_call_into_a_library_shows_no_address_of_the_other_side),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
