#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "perfctl/times.h"

/* Berlin's rules, spelt out so that no zone file is needed. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

/* Saturday 2027-01-02: 00:00 and 12:00 in Berlin. */
#define MIDNIGHT_MS INT64_C(1798844400000)
#define NOW_MS (MIDNIGHT_MS + 12 * MS_PER_HOUR)

static void assert_time(const char *text, int64_t expected_ms)
{
	struct time_error error;
	int64_t ms;

	if (time_parse(text, NOW_MS, &ms, &error) < 0)
		fail_msg("'%s' %s", text, error.text);
	else if (ms != expected_ms)
		fail_msg("'%s' is off by %jd ms", text, (intmax_t)(ms - expected_ms));
}

static void assert_refused(const char *text, const char *cause)
{
	struct time_error error = { "was taken" };
	int64_t ms;

	if (time_parse(text, NOW_MS, &ms, &error) == 0 || !strstr(error.text, cause))
		fail_msg("'%s' %s", text, error.text);
}

static int go_to_berlin(void **state)
{
	return setenv("TZ", BERLIN, true);
}

static void test_spellings_of_one_moment_agree(void **state)
{
	static const char *const texts[] = {
		"2027-01-02 03:00",
		"2027-01-02 03:00:00",
		"27-01-02 03:00",
		"2027-1-2 3:00",
		"2027/01/02 03:00",
		"2027-01-02T03:00",
		"20270102030000",
		"20270102T0300",
		"Sat 2027-01-02 03:00:00 CET",
		"saturday 2027-01-02 03:00",
		"2027-01-02 02:00 UTC",
		"2027-01-02T02:00:00Z",
		"2027-01-02t02:00:00.000z",
		"2027-01-01T21:00-05:00",
		"2027-01-02 07:30 +0530",
		"03:00",
		"3:00:00",
		"3 AM",
		"3:00am",
		"02:00 utc",
		"today 03:00",
		"Jan 02 03:00:00",
		"2 January 2027 03:00",
		"Jan 2, 2027, 3:00 AM",
		" \t2027-01-02   03:00\r\n",
		"-9h",
		"- 540 min",
		"9 hours ago",
		"8h 60m AGO",
		"-8.5h30min",
		"-32400",
		"now-9h",
		"@1798855200",
		"@1798855200.000",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_time(texts[i], MIDNIGHT_MS + 3 * MS_PER_HOUR);
}

static void test_days_and_fractions(void **state)
{
	assert_time("now", NOW_MS);
	assert_time("Today", MIDNIGHT_MS);
	assert_time("2027-01-02", MIDNIGHT_MS);
	assert_time("12:00 am", MIDNIGHT_MS);
	assert_time("12 pm", NOW_MS);
	assert_time("yesterday", MIDNIGHT_MS - MS_PER_DAY);
	assert_time("yesterday 11:00 pm", MIDNIGHT_MS - MS_PER_HOUR);
	assert_time("tomorrow UTC", MIDNIGHT_MS + MS_PER_DAY + MS_PER_HOUR);
	assert_time("today -12:00", MIDNIGHT_MS - 11 * MS_PER_HOUR);
	assert_time("Dec 31", MIDNIGHT_MS - 2 * MS_PER_DAY);
	assert_time("00:00:00.123456", MIDNIGHT_MS + 123);
	assert_time("+1w", NOW_MS + 7 * MS_PER_DAY);
	assert_time("5s left", NOW_MS + 5000);
	assert_time("-1M", NOW_MS - 2629800 * MS_PER_S);
}

static void test_a_change_of_the_clocks_is_named(void **state)
{
	const int64_t change_ms = INT64_C(1792890000000); /* 2026-10-25 01:00 UTC */

	assert_refused("2026-10-25 02:30", "add +0200 for the first or +0100 for the second");
	assert_time("2026-10-25 02:30 +0200", change_ms - 30 * MS_PER_MINUTE);
	assert_time("2026-10-25 02:30 CEST", change_ms - 30 * MS_PER_MINUTE);
	assert_time("2026-10-25 02:30 cet", change_ms + 30 * MS_PER_MINUTE);
	assert_time("2026-10-25 01:59", change_ms - 61 * MS_PER_MINUTE);
	assert_time("2026-10-25 03:00", change_ms + MS_PER_HOUR);
	assert_refused("2026-03-29 02:30", "the clocks skipped it");

	/* In Santiago, 2026-09-06 began at 01:00. */
	setenv("TZ", "<-04>4<-03>,M9.1.6/24,M4.1.6/24", true);
	assert_time("2026-09-06", INT64_C(1788667200000));
}

static void test_a_place_is_a_zone(void **state)
{
	assert_refused("03:00 Mars/Olympus", "unknown time zone");
	if (access("/usr/share/zoneinfo/Asia/Tokyo", R_OK) < 0) {
		print_message("tzdata is not installed\n");
		skip();
	}
	assert_time("2027-01-02 08:00 Asia/Tokyo", MIDNIGHT_MS);
	assert_time("00:00", MIDNIGHT_MS);
}

static void test_a_wrong_time_names_its_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "2027-02-29", "February 2027 has no day 29" },
		{ "2027-13-01", "no month 13" },
		{ "24:30", "23:59:59" },
		{ "Mon 2027-01-02", "is a Saturday" },
		{ "01/02/2027", "day and month" },
		{ "02.01.27 03:00", "day and month" },
		{ "01-02-2027", "day and month" },
		{ "03:00 PST", "which was CET then" },
		{ "10m", "write '-10m' or '10m ago'" },
		{ "@1798855200000", "not milliseconds" },
		{ "-100y", "before 1970" },
		{ "", "not a time" },
		{ "3", "not a time" },
		{ "3.30pm", "not a time" },
		{ "1798855200", "not a time" },
		{ "-10 parsecs", "not a time" },
		{ "2027-01-02 03", "not a time" },
		{ "-", "not a time" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(cases[i][0], cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(test_spellings_of_one_moment_agree, go_to_berlin),
		cmocka_unit_test_setup(test_days_and_fractions, go_to_berlin),
		cmocka_unit_test_setup(test_a_change_of_the_clocks_is_named, go_to_berlin),
		cmocka_unit_test_setup(test_a_place_is_a_zone, go_to_berlin),
		cmocka_unit_test_setup(test_a_wrong_time_names_its_cause, go_to_berlin),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
