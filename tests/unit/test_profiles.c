#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fixtures.h"

#define N_PAGED_ROWS 5000
#define WRONG_PATH ((uint64_t)SPECULATION_WRONG_PATH << 24)

static const struct profile *find_profile(const struct profile_store *store, const char *path)
{
	FOR_EACH_ACCOUNT (store, account)
		FOR_EACH_PROFILE (account, profile)
			if (streq(profile->path, path))
				return profile;
	return NULL;
}

static uint64_t count_of(const struct profile *profile, uint32_t from, uint32_t to, uint32_t run)
{
	uint64_t count = 0;

	FOR_EACH_ROW (&profile->rows, row)
		if (row_type(row) != ROW_TYPE_SAMPLE && row->from == from && row->to == to &&
		    row_run(row) == run)
			count += row_count(row);
	return count;
}

static const struct profile *feed(struct pipeline *pipeline, const struct branch *branches,
				  size_t n)
{
	feed_mapping(pipeline, 1, 0x1000, 0x2000, "/program");
	feed_mapping(pipeline, 1, 0x8000, 0x9000, "/library");
	feed_sample(pipeline, 1, 1, branches, n);
	return find_profile(&pipeline->profiles.always_on.store, "/program");
}

static void test_layouts_add_up(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();
	const struct profile *profile = feed(pipeline, &(struct branch){ 0x1010, 0x1020 }, 1);

	feed_mapping(pipeline, 2, 0x55000, 0x56000, "/program");
	feed_sample(pipeline, 2, 1, &(struct branch){ 0x55010, 0x55020 }, 1);
	assert_int_equal(count_of(profile, 0x10, 0x20, 0), 2);
}

static void test_a_run_crosses_branches_that_were_not_taken(void **state)
{
	static const struct branch branches[] = {
		{ 0x1010, 0x1020, TYPED(BRANCH_COND) },
		{ 0x1024, 0x1026, TYPED(BRANCH_COND) | BRANCH_NOT_TAKEN },
		{ 0x1028, 0x1500, TYPED(BRANCH_COND) | WRONG_PATH },
		{ 0x1030, 0x1100, TYPED(BRANCH_CALL) },
	};
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();
	const struct profile *profile = feed(pipeline, branches, ARRAY_SIZE(branches));

	assert_int_equal(count_of(profile, 0x10, 0x20, 0x11), 1);
	assert_int_equal(count_of(profile, 0x30, 0x100, 0), 1);
	assert_int_equal(profile->n_branches, 2);
}

static void test_no_run_crosses_a_gap_or_an_interrupt(void **state)
{
	static const struct branch branches[] = {
		{ 0x1010, 0x1020 }, { 0, 0 },
		{ 0x1030, 0x1040 }, { 0x1044, UINT64_C(0xffffffff81000000) },
		{ 0x1050, 0x1060 }, { 0x1064, 0x1900, TYPED(BRANCH_IRQ) },
		{ 0x1070, 0x1080 }, { 0x1004, 0x1090 },
	};
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();
	const struct profile *profile = feed(pipeline, branches, ARRAY_SIZE(branches));

	assert_int_equal(profile->n_branches, 5);
	FOR_EACH_ROW (&profile->rows, row)
		assert_int_equal(row_run(row), 0);
}

static void test_a_call_into_a_library_shows_no_address_of_the_other_side(void **state)
{
	static const struct branch branches[] = { { 0x1010, 0x8020 }, { 0x8030, 0x1015 } };
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();
	const struct profile *program = feed(pipeline, branches, ARRAY_SIZE(branches));
	const struct profile *library = find_profile(program->account->store, "/library");

	assert_int_equal(count_of(program, 0x10, OFFSET_ELSEWHERE, 0), 1);
	assert_int_equal(count_of(program, OFFSET_ELSEWHERE, 0x15, 0), 1);
	assert_int_equal(count_of(library, OFFSET_ELSEWHERE, 0x20, 0x11), 1);
	assert_int_equal(count_of(library, 0x30, OFFSET_ELSEWHERE, 0), 1);
}

static void note_visit(const struct profile_row *row, void *visits)
{
	if (row->from < N_PAGED_ROWS)
		((int *)visits)[row->from]++;
}

static void test_pages_give_each_row_once_while_the_table_grows(void **state)
{
	CLEANUP(row_table_deinit) struct row_table table = { .seed = 1 };
	static int visits[N_PAGED_ROWS];
	uint32_t n = 0;

	while (n < N_PAGED_ROWS)
		assert_true(row_table_add(&table, row_make(n++, 0, 0, 0, false, 1)));
	for (uint64_t cursor = 0; cursor < ROW_HASH_END;) {
		cursor = row_table_page(&table, cursor, 200, note_visit, visits);
		for (int i = 0; i < 100; i++)
			assert_true(row_table_add(&table, row_make(n++, 0, 0, 0, false, 1)));
	}
	for (size_t i = 0; i < N_PAGED_ROWS; i++)
		assert_int_equal(visits[i], 1);
}

static void add_branch(struct profile_store *store, uid_t uid, const char *path, uint32_t from,
		       uint64_t time_ns)
{
	struct account *account = profile_store_account(store, (struct account_key){ uid });
	struct profile *profile = account_named_profile(account, PROFILE_OTHER, path, NULL);

	profile->updated_ns = time_ns;
	profile_add_row(profile, row_make(from, 0, 0, BRANCH_COND, false, 1));
	profile_store_thin(store, time_ns);
	assert_true(store->cap->used <= store->cap->limit);
}

static void test_a_flood_costs_only_its_own_cold_rows(void **state)
{
	CLEANUP(profile_store_deinit) struct profile_store store;
	static struct cap cap = { .limit = 64 << 10 };
	const struct profile *flood;
	uint64_t n_kept = 0;

	profile_store_init(&store, &cap, true);
	for (uint32_t i = 0; i < 500; i++)
		add_branch(&store, 1, "quiet", i, 0);
	for (uint32_t i = 0; i < 100000; i++) {
		add_branch(&store, 2, "flood", i % 100, 0);
		add_branch(&store, 2, "flood", 100 + i, 0);
	}

	assert_int_equal(find_profile(&store, "quiet")->rows.n_rows, 500);
	flood = find_profile(&store, "flood");
	for (uint32_t i = 0; i < 100; i++)
		assert_int_equal(count_of(flood, i, 0, 0), 1000);
	FOR_EACH_ROW (&flood->rows, row)
		n_kept += row_count(row);
	assert_int_equal(n_kept + flood->dropped.n_branches, 200000);

	profile_store_deinit(&store);
	assert_int_equal(cap.used, 0);
}

static void test_an_old_build_makes_way_for_a_new_one(void **state)
{
	CLEANUP(profile_store_deinit) struct profile_store store;
	static struct cap cap = { .limit = 64 << 10 };

	profile_store_init(&store, &cap, true);
	for (uint32_t i = 0; i < 20000; i++)
		add_branch(&store, 1, "old", i % 1500, 0);
	for (uint32_t i = 0; i < 1500; i++)
		add_branch(&store, 1, "new", i, NS_PER_S * 2 * 24 * 3600);
	assert_null(find_profile(&store, "old"));
	assert_int_equal(find_profile(&store, "new")->rows.n_rows, 1500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_layouts_add_up),
		cmocka_unit_test(test_a_run_crosses_branches_that_were_not_taken),
		cmocka_unit_test(test_no_run_crosses_a_gap_or_an_interrupt),
		cmocka_unit_test(test_a_call_into_a_library_shows_no_address_of_the_other_side),
		cmocka_unit_test(test_pages_give_each_row_once_while_the_table_grows),
		cmocka_unit_test(test_a_flood_costs_only_its_own_cold_rows),
		cmocka_unit_test(test_an_old_build_makes_way_for_a_new_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
