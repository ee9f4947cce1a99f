#include <perfd/counters.h>

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "libperfd/events.h"
#include "util.h"

DEFINE_CLEANUP(struct perfd_counters *, perfd_counters_close)

static struct perfd_counters *open_or_skip(const char *events, size_t needed)
{
	struct perfd_counters *group;

	assert_int_equal(perfd_counters_open(events, &group), 0);
	if (perfd_counters_error(group, needed) < 0) {
		print_message("%s\n", perfd_event_refusal(perfd_counters_error(group, needed)));
		perfd_counters_close(group);
		skip();
	}
	return group;
}

static struct perfd_counts count_faults_and_sleep(const struct perfd_counters *group)
{
	const size_t page = getpagesize(), size = 64 * page;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct perfd_snapshot before, after;
	struct perfd_counts counts;

	assert_int_equal(perfd_counters_snapshot(group, &before), 0);
	for (size_t at = 0; at < size; at += page)
		memory[at] = 1;
	usleep(5000);
	assert_int_equal(perfd_counters_snapshot(group, &after), 0);
	munmap(memory, size);
	perfd_counters_subtract(&after, &before, &counts);
	return counts;
}

static void test_an_event_that_is_missing_leaves_the_others_in_place(void **state)
{
	CLEANUP(perfd_counters_closep)
	struct perfd_counters *group = open_or_skip("cycles, Page-Faults,r00c0,task-clock", 1);
	struct perfd_counts counts = count_faults_and_sleep(group);

	assert_int_equal(perfd_counters_size(group), 4);
	assert_string_equal(perfd_counters_name(group, 3), "task-clock");
	assert_in_range(counts.values[1], 64, 128);
	assert_in_range(counts.values[3], 1000, 10 * NS_PER_S);
	assert_int_equal(counts.values[0] == PERFD_UNAVAILABLE, perfd_counters_error(group, 0) < 0);
	assert_int_equal(counts.values[4], PERFD_UNAVAILABLE);
}

static void test_context_switches_are_counted_where_they_happen(void **state)
{
	CLEANUP(perfd_counters_closep)
	struct perfd_counters *group = open_or_skip("context-switches", 0);

	assert_in_range(count_faults_and_sleep(group).values[0], 1, 1000);
}

static void *is_refused(void *group)
{
	struct perfd_snapshot snapshot;
	int r = perfd_counters_snapshot(group, &snapshot);

	return r == -ESRCH && snapshot.values[0] == PERFD_UNAVAILABLE ? group : NULL;
}

static void test_only_the_thread_that_is_counted_may_ask(void **state)
{
	CLEANUP(perfd_counters_closep) struct perfd_counters *group = open_or_skip("task-clock", 0);
	pthread_t thread;
	void *refused;
	int status;

	assert_int_equal(pthread_create(&thread, NULL, is_refused, group), 0);
	pthread_join(thread, &refused);
	assert_non_null(refused);

	if (fork() == 0)
		_exit(!is_refused(group));
	wait(&status);
	assert_int_equal(status, 0);
}

static void test_bad_lists_are_refused(void **state)
{
	static const char *const lists[] = {
		"",    ",",    "cycle",	  "cycles,x", "r",
		"r-1", "r12g", "cycles:", "cycles:x", "r11112222333344445",
	};
	struct perfd_counters *group;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		assert_int_equal(perfd_counters_open(lists[i], &group), -EINVAL);
	assert_int_equal(
		perfd_counters_open("r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1,r1", &group),
		-E2BIG);
}

static void test_raw_codes_and_modes_are_parsed(void **state)
{
	struct perf_event_attr attr = {};

	assert_int_equal(perfd_event_parse("r01C2", &attr), 0);
	assert_true(attr.type == PERF_TYPE_RAW && attr.config == 0x1c2);
	assert_true(attr.exclude_kernel && !attr.exclude_user && attr.exclude_guest);
	assert_int_equal(perfd_event_parse("ref-cycles:k", &attr), 0);
	assert_true(attr.type == PERF_TYPE_HARDWARE && attr.config == PERF_COUNT_HW_REF_CPU_CYCLES);
	assert_true(!attr.exclude_kernel && attr.exclude_user);
}

static void test_multiplexed_counts_are_scaled_by_their_own_interval(void **state)
{
	const struct perfd_snapshot before = { 1000, 1000, { 50, PERFD_UNAVAILABLE } };
	const struct perfd_snapshot quarter = { 1400, 1100, { 150, 7 } };
	const struct perfd_snapshot never = { 1400, 1000, { 50 } };
	struct perfd_counts counts;

	perfd_counters_subtract(&quarter, &before, &counts);
	assert_int_equal(counts.values[0], 400);
	assert_int_equal(counts.values[1], PERFD_UNAVAILABLE);
	assert_true(counts.coverage == 0.25);

	perfd_counters_subtract(&never, &before, &counts);
	assert_int_equal(counts.values[0], PERFD_UNAVAILABLE);
}

static void test_aggregates_leave_out_what_was_unavailable(void **state)
{
	const uint64_t none = PERFD_UNAVAILABLE;
	const struct perfd_counts runs[] = { { { 30, none }, 1 },
					     { { none, none }, 1 },
					     { { 10, none }, 0.5 },
					     { { 900, none }, 1 } };
	struct perfd_aggregate aggregate;

	assert_int_equal(perfd_counters_aggregate(runs, ARRAY_SIZE(runs), &aggregate), 0);
	assert_int_equal(aggregate.min.values[0], 10);
	assert_int_equal(aggregate.median.values[0], 30);
	assert_int_equal(aggregate.max.values[0], 900);
	assert_int_equal(aggregate.min.values[1], none);
	assert_true(aggregate.median.coverage == 0.5);
	assert_int_equal(perfd_counters_aggregate(runs, 0, &aggregate), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_event_that_is_missing_leaves_the_others_in_place),
		cmocka_unit_test(test_context_switches_are_counted_where_they_happen),
		cmocka_unit_test(test_only_the_thread_that_is_counted_may_ask),
		cmocka_unit_test(test_bad_lists_are_refused),
		cmocka_unit_test(test_raw_codes_and_modes_are_parsed),
		cmocka_unit_test(test_multiplexed_counts_are_scaled_by_their_own_interval),
		cmocka_unit_test(test_aggregates_leave_out_what_was_unavailable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
