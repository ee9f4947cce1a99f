#include "perf_records.h"
#include "source/live/host.h"
#include "source/live/pace.h"

#define TICK_NS (100 * NS_PER_MS)

static void test_an_affordable_rate_is_kept(void **state)
{
	assert_int_equal(pace_limit(4999, 60000, DUTY_LIMIT), 4999);
	assert_int_equal(pace_adjust(4999, 4999, 60000, DUTY_LIMIT, true), 4999);
}

static void test_a_costly_rate_drops_at_once_and_then_holds(void **state)
{
	unsigned int hz = pace_adjust(50000, 50000, 40000, DUTY_LIMIT, false);

	assert_in_range(hz, 6000, 7500);
	assert_int_equal(pace_adjust(hz, 50000, 42000, DUTY_LIMIT, true), hz);
	assert_int_equal(pace_adjust(hz, 50000, 38000, DUTY_LIMIT, true), hz);
	assert_int_equal(pace_limit(99, 1e12, DUTY_LIMIT), 1);
}

static void test_the_rate_returns_when_it_may(void **state)
{
	assert_int_equal(pace_adjust(4999, 100, 1000, DUTY_LIMIT, false), 100);
	assert_int_equal(pace_adjust(100, 4999, 1000, DUTY_LIMIT, false), 100);
	assert_int_equal(pace_adjust(100, 4999, 1000, DUTY_LIMIT, true), 4999);
	assert_int_equal(pace_adjust(4800, 4999, 50000, DUTY_LIMIT, true), 4999);
}

static double duty_with_pauses(double running_duty)
{
	double debt_ns = 0, total = 0;
	bool paused = false;

	for (int i = 0; i < 1000; i++) {
		double duty = paused ? 0 : running_duty;

		total += duty;
		paused = pace_settle(&debt_ns, paused, duty * TICK_NS, TICK_NS);
	}
	return total / 1000;
}

static void test_pauses_hold_a_tap_to_the_limit(void **state)
{
	assert_float_equal(duty_with_pauses(0.25), 0.25, 0.001);
	assert_in_range(100 * duty_with_pauses(0.40), 24, 30);
	assert_in_range(100 * duty_with_pauses(0.95), 23, 30);
}

static void test_the_meter_learns_the_clock_speed(void **state)
{
	struct unit_meter meter = { .ns_per_unit = 1 };

	unit_meter_update(&meter, 50 * NS_PER_S);
	assert_false(unit_meter_is_due(&meter));
	meter.n_samples = 800;
	meter.n_units = 8 * NS_PER_S;
	assert_true(unit_meter_is_due(&meter));
	unit_meter_update(&meter, 52 * NS_PER_S);
	assert_float_equal(meter.ns_per_unit, 0.25, 1e-9);
}

static void test_the_brake_ignores_a_daemon_that_keeps_up(void **state)
{
	struct backlog woken = { 0.25, 5 * NS_PER_MS }, idle = { 0.01, 30 * NS_PER_S };
	struct brake brake = {};

	assert_int_equal(brake_update(&brake, woken, 4999, 4999, NS_PER_S), 4999);
	assert_int_equal(brake_update(&brake, idle, 4999, 4999, 2 * NS_PER_S), 4999);
}

static void test_the_brake_halves_the_rate_and_lets_go_slowly(void **state)
{
	struct backlog crowded = { 0.7, NS_PER_MS }, late = { 0.2, 2 * NS_PER_S }, calm = {};
	struct brake brake = {};
	unsigned int hz = brake_update(&brake, crowded, 4000, 4000, 0);
	uint64_t seconds = 1;

	assert_int_equal(hz, 2000);
	assert_int_equal(hz = brake_update(&brake, late, hz, 4000, NS_PER_S), 1000);
	assert_int_equal(brake_update(&brake, calm, hz, 4000, 5 * NS_PER_S), 1000);
	while (hz < 4000 && ++seconds < 1000)
		hz = brake_update(&brake, calm, hz, 4000, seconds * NS_PER_S);
	assert_in_range(seconds, 60, 80);
	assert_int_equal(brake.limit_hz, 0);
}

static void test_the_brake_leaves_the_default_rate_alone(void **state)
{
	struct brake brake = {};

	assert_int_equal(brake_update(&brake, (struct backlog){ 1, NS_PER_S }, 29, 29, 0), 29);
	assert_int_equal(brake_update(&brake, (struct backlog){ 1, NS_PER_S }, 9, 9, 0), 9);
}

static void test_cpu_lists(void **state)
{
	bool flags[8] = {};

	cpu_list_parse("(null)\n", flags, ARRAY_SIZE(flags));
	cpu_list_parse("\n", flags, ARRAY_SIZE(flags));
	cpu_list_parse("1-2,4,7-4095\n", flags, ARRAY_SIZE(flags));
	assert_memory_equal(flags, ((bool[]){ 0, 1, 1, 0, 1, 0, 0, 1 }), sizeof(flags));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_affordable_rate_is_kept),
		cmocka_unit_test(test_a_costly_rate_drops_at_once_and_then_holds),
		cmocka_unit_test(test_the_rate_returns_when_it_may),
		cmocka_unit_test(test_pauses_hold_a_tap_to_the_limit),
		cmocka_unit_test(test_the_meter_learns_the_clock_speed),
		cmocka_unit_test(test_the_brake_ignores_a_daemon_that_keeps_up),
		cmocka_unit_test(test_the_brake_halves_the_rate_and_lets_go_slowly),
		cmocka_unit_test(test_the_brake_leaves_the_default_rate_alone),
		cmocka_unit_test(test_cpu_lists),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
