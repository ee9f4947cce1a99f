#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fixtures.h"

#define SECONDS 9000

static uint64_t samples_since(const struct tally *tally, uint64_t second)
{
	return tally_since(tally, second).of[COUNT_SAMPLES];
}

static void check_windows(const struct tally *tally, const uint64_t *before, uint64_t now)
{
	static const unsigned int windows[] = { 1, 7, 60, 61, 300, 600, 601, 3600 };

	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		uint64_t start = history_window_start(now, windows[i]);

		assert_int_equal(samples_since(tally, start), before[now + 1] - before[start]);
	}
}

static void test_every_window_is_exact_in_bounded_memory(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();
	static uint64_t before[SECONDS + 2];
	unsigned int seed = 1;

	for (uint64_t now = 1; now <= SECONDS; now++) {
		bool busy = now < 4000 || rand_r(&seed) % 40 == 0;

		if (busy)
			feed_sample(pipeline, 1, now, NULL, 0);
		before[now + 1] = before[now] + busy;
		check_windows(&pipeline->stats.tally, before, now);
		assert_in_range(pipeline->stats.tally.history.n_buckets, 0, 170);
	}
}

static void test_a_short_process_needs_no_bucket(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();

	for (pid_t pid = 1; pid < 100; pid++)
		feed_sample(pipeline, pid, 50, NULL, 0);
	assert_int_equal(pipeline->caps[CAP_HISTORY_BUCKETS].used, 0);
}

static void test_a_full_pool_coarsens_and_loses_nothing(void **state)
{
	CLEANUP(fixture_pipeline_freep) struct pipeline *pipeline = fixture_pipeline_new();
	struct cap *cap = &pipeline->caps[CAP_HISTORY_BUCKETS];

	cap->limit = 200;
	for (uint64_t now = 1; now <= 60; now++)
		for (pid_t pid = 1; pid <= 20; pid++)
			feed_sample(pipeline, pid, now, NULL, 0);
	assert_true(cap->used <= cap->limit && cap->reached > 0);
	assert_int_equal(
		samples_since(&process_table_find(&pipeline->processes, 7)->stats->tally, 0), 60);
	assert_int_equal(samples_since(&pipeline->stats.tally, 51), 200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_window_is_exact_in_bounded_memory),
		cmocka_unit_test(test_a_short_process_needs_no_bucket),
		cmocka_unit_test(test_a_full_pool_coarsens_and_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
