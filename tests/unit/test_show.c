#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "perfctl/output/show.h"

static void test_unmeasured_is_a_dash(void **state)
{
	assert_string_equal(show_count(NAN).text, "-");
	assert_string_equal(show_duration(NAN).text, "-");
	assert_string_equal(show_percent(NAN, 5).text, "-");
	assert_string_equal(show_percent(0, 0).text, "-");
	assert_string_equal(show_percent(0, 5).text, "0.0%");
}

static void test_rounding_carries_into_the_next_unit(void **state)
{
	assert_string_equal(show_count(99999).text, "99999");
	assert_string_equal(show_count(999499).text, "999k");
	assert_string_equal(show_count(999500).text, "1.00M");
	assert_string_equal(show_count(UINT64_MAX).text, "18.4E");
	assert_string_equal(show_duration(12).text, "12ns");
	assert_string_equal(show_duration(9.996e6).text, "10.0ms");
	assert_string_equal(show_duration(3599.9e9).text, "59m59s");
	assert_string_equal(show_percent(9999, 10000).text, "100%");
	assert_string_equal(show_bytes(3 << 19).text, "1.50MiB");
}

static void test_controls_and_bad_bytes_are_replaced(void **state)
{
	char text[] = "\x1b[m\n\x7f \xc2\x9b \x9b \xe2\x80\xa8 caf\xc3\xa9 \xe2\x82";

	assert_string_equal(safe_text(text), "?[m?? ? ? ? caf\xc3\xa9 ??");
}

static void test_json_is_escaped_without_changing_values(void **state)
{
	CLEANUP(freep) char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	safe_print_json(file, "[\"\xc2\x9b\x7f\xc3\xa9\\n\"]");
	fclose(file);
	assert_string_equal(text, "[\"\\u009b\\u007f\xc3\xa9\\n\"]\n");
}

static void test_a_long_name_keeps_both_ends(void **state)
{
	char fits[] = "exactly_11_", too_long[] = "a_long_function+0x1f";

	assert_string_equal(show_fit(fits, 11), "exactly_11_");
	assert_string_equal(show_fit(too_long, 14), "a_long_f~+0x1f");
}

static void test_cxx_names_lose_their_arguments_first(void **state)
{
	char method[] = "a::b<c<d>>::e(f (*)(g))+0x1", less[] = "a::operator<(b)";

	assert_string_equal(show_abbreviate(method), "a::b<>::e()+0x1");
	assert_string_equal(show_abbreviate(less), "a::operator<(b)");
}

static void test_wide_characters_never_overflow(void **state)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (int width = -1; width < 16; width++) {
		char text[] = "\u5206\u652fa\u9884e\u0301\u6d4b\xff\u5668";

		assert_in_range(show_width(show_fit(text, width)), MAX(0, MIN(width, 13) - 2),
				MAX(0, width));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_unmeasured_is_a_dash),
		cmocka_unit_test(test_rounding_carries_into_the_next_unit),
		cmocka_unit_test(test_controls_and_bad_bytes_are_replaced),
		cmocka_unit_test(test_json_is_escaped_without_changing_values),
		cmocka_unit_test(test_a_long_name_keeps_both_ends),
		cmocka_unit_test(test_cxx_names_lose_their_arguments_first),
		cmocka_unit_test(test_wide_characters_never_overflow),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
