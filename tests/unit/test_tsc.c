#include "perf_records.h"
#include "source/live/tsc.h"

#define TICK_NS (100 * NS_PER_MS)
#define START_NS (5000 * NS_PER_S)

/* A counter of 2.5 GHz. */
static uint64_t ticks_at(uint64_t ns)
{
	return 123456789 + ns / 2 * 5;
}

/* Returns the line that is then shared. */
static struct tsc_line read_at(struct tsc_follower *follower, uint64_t ns, uint64_t error_ns)
{
	tsc_add_reading(follower, ns, ticks_at(ns + error_ns));
	return follower->shared->lines[follower->shared->current];
}

static void test_a_line_is_shared_once_one_has_come_true(void **state)
{
	struct tsc_follower follower = { &(struct tsc_lines){} };
	uint64_t later_ns = START_NS + TSC_LINE_NS;
	struct tsc_line line;

	assert_int_equal(read_at(&follower, START_NS, 0).rate, 0);
	assert_int_equal(read_at(&follower, START_NS + TICK_NS, 0).rate, 0);
	line = read_at(&follower, START_NS + 2 * TICK_NS, 0);
	assert_in_range(tsc_at(line, later_ns), ticks_at(later_ns) - 10, ticks_at(later_ns) + 10);
}

static void test_a_jump_withholds_lines_until_they_fit_again(void **state)
{
	static const uint64_t jumps_ns[] = { 20 * NS_PER_US, -20 * NS_PER_US, 3600 * NS_PER_S };

	for (size_t i = 0; i < ARRAY_SIZE(jumps_ns); i++) {
		struct tsc_follower follower = { &(struct tsc_lines){} };

		for (uint64_t tick = 0; tick < 8; tick++) {
			struct tsc_line line = read_at(&follower, START_NS + tick * TICK_NS,
						       tick >= 4 ? jumps_ns[i] : 0);

			assert_int_equal(line.rate != 0, tick % 4 >= 2);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_line_is_shared_once_one_has_come_true),
		cmocka_unit_test(test_a_jump_withholds_lines_until_they_fit_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
