#include "libperfd/counter_page.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static struct perf_event_mmap_page page;
static struct counter_reading reading;

static uint64_t read_counter(uint32_t number)
{
	check_expected(number);
	return mock_type(uint64_t);
}

static uint64_t read_ticks(void)
{
	return mock_type(uint64_t);
}

/* As when the thread is preempted in the middle of a read, and comes back on another counter. */
static uint64_t read_counter_and_move(uint32_t number)
{
	if (page.index == 3) {
		page.lock += 2;
		page.index = 5;
		page.offset = 7000;
	}
	return read_counter(number);
}

static int set_up(void **state)
{
	page = (struct perf_event_mmap_page){ .index = 3,
					      .offset = 1000,
					      .pmc_width = 48,
					      .time_enabled = 500,
					      .time_running = 500 };
	page.cap_user_rdpmc = 1;
	return 0;
}

static void expect_rdpmc(uint32_t counter, uint64_t value)
{
	expect_value(read_counter, number, counter);
	will_return(read_counter, value);
}

static bool read_page(void)
{
	return counter_page_read(&page, read_counter, read_ticks, &reading);
}

static void test_the_counter_adds_to_the_offset(void **state)
{
	expect_rdpmc(2, 234);
	assert_true(read_page());
	assert_int_equal(reading.value, 1234);
	assert_int_equal(reading.enabled_ns, reading.running_ns);
}

static void test_the_counter_is_signed_and_as_wide_as_the_page_says(void **state)
{
	expect_rdpmc(2, UINT64_C(0x1234ffffffffff9c));
	assert_true(read_page());
	assert_int_equal(reading.value, 900);
}

/* cmocka fails these if rdpmc is run, as a CPU would. */
static void test_rdpmc_is_not_run_unless_allowed(void **state)
{
	page.cap_user_rdpmc = 0;
	assert_false(read_page());
}

static void test_rdpmc_is_not_run_while_the_event_is_off_the_cpu(void **state)
{
	page.index = 0;
	assert_false(read_page());
}

static void test_multiplexing_needs_the_time(void **state)
{
	page.time_running = 250;
	assert_false(read_page());
}

static void test_times_are_brought_up_to_date(void **state)
{
	page.cap_user_time = 1;
	page.time_running = 250;
	page.time_shift = 31;
	page.time_mult = 1 << 30;
	page.time_offset = -(UINT64_C(1) << 49);
	will_return(read_ticks, (UINT64_C(1) << 50) + 200);
	expect_rdpmc(2, 0);
	assert_true(read_page());
	assert_int_equal(reading.enabled_ns, 600);
	assert_int_equal(reading.running_ns, 350);
}

static void test_a_short_clock_may_wrap(void **state)
{
	page.cap_user_time_short = 1;
	page.time_mult = 1;
	page.time_cycles = 0x1fff0;
	page.time_mask = 0xffff;
	assert_int_equal(counter_page_age_ns(&page, 0x10), 0x20010);
}

static void test_a_read_that_was_interrupted_is_repeated(void **state)
{
	expect_rdpmc(2, 999999);
	expect_rdpmc(4, 5);
	assert_true(counter_page_read(&page, read_counter_and_move, read_ticks, &reading));
	assert_int_equal(reading.value, 7005);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(test_the_counter_adds_to_the_offset, set_up),
		cmocka_unit_test_setup(test_the_counter_is_signed_and_as_wide_as_the_page_says,
				       set_up),
		cmocka_unit_test_setup(test_rdpmc_is_not_run_unless_allowed, set_up),
		cmocka_unit_test_setup(test_rdpmc_is_not_run_while_the_event_is_off_the_cpu,
				       set_up),
		cmocka_unit_test_setup(test_multiplexing_needs_the_time, set_up),
		cmocka_unit_test_setup(test_times_are_brought_up_to_date, set_up),
		cmocka_unit_test_setup(test_a_short_clock_may_wrap, set_up),
		cmocka_unit_test_setup(test_a_read_that_was_interrupted_is_repeated, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
