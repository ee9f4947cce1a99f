#include "perf_records.h"
#include "source/hardware/recorder.h"

#define START_NS (1000 * NS_PER_S)

static const struct recorder_signs rival = { .has_rival = true }, nothing = {};

static enum recorder_state judge(struct recorder *recorder, struct recorder_signs signs, double s)
{
	return recorder->state = recorder_judge(recorder, signs, START_NS + (uint64_t)(s * 1e9));
}

static void test_it_stays_away_for_as_long_as_a_rival_is_seen(void **state)
{
	struct recorder recorder = {};

	assert_int_equal(judge(&recorder, nothing, 0), RECORDER_HELD);
	for (int s = 1; s <= 100; s++)
		assert_int_equal(judge(&recorder, s % 4 == 1 ? rival : nothing, s),
				 RECORDER_SHARED);
	assert_int_equal(judge(&recorder, nothing, 102), RECORDER_HELD);
	assert_int_equal(recorder.n_handovers, 1);
}

static void test_the_wait_doubles_until_the_trouble_ends(void **state)
{
	const struct recorder_signs lost = { .is_lost = true };
	struct recorder recorder = {};
	double s = 0;

	for (int i = 0, wait_s = 5; i < 9; i++, wait_s = MIN(2 * wait_s, 320)) {
		assert_int_equal(judge(&recorder, lost, s += 1), RECORDER_LOST);
		assert_int_equal(judge(&recorder, nothing, s + wait_s - 0.1), RECORDER_LOST);
		assert_int_equal(judge(&recorder, nothing, s += wait_s), RECORDER_HELD);
	}
	assert_int_equal(judge(&recorder, rival, s += 61), RECORDER_SHARED);
	assert_int_equal(judge(&recorder, nothing, s + 5), RECORDER_HELD);
}

static double share_held(double wipe_share)
{
	struct recorder recorder = {};
	int n_held = 0;

	for (int s = 0; s < 10000; s++) {
		bool is_held = recorder.state == RECORDER_HELD;

		n_held += is_held;
		judge(&recorder, (struct recorder_signs){ .wipe_ns = is_held * wipe_share * 1e9 },
		      s);
	}
	return n_held / 10000.0;
}

static void test_it_is_held_for_the_share_of_the_time_that_the_budget_pays_for(void **state)
{
	assert_float_equal(share_held(0.9 * WIPE_BUDGET), 1, 0.001);
	assert_float_equal(share_held(3 * WIPE_BUDGET), 0.33, 0.03);
	assert_float_equal(share_held(20 * WIPE_BUDGET), 0.05, 0.005);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_it_stays_away_for_as_long_as_a_rival_is_seen),
		cmocka_unit_test(test_the_wait_doubles_until_the_trouble_ends),
		cmocka_unit_test(
			test_it_is_held_for_the_share_of_the_time_that_the_budget_pays_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
