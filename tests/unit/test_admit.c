#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "perfctl/serve/admit.h"

static const char *const names[] = { "web1.example.org", NULL };

static void test_addresses_and_listed_names_are_admitted(void **state)
{
	static const char *const hosts[] = { "localhost",  "LocalHost:80", "127.0.0.1:9799",
					     "[::1]:9799", "192.0.2.1",	   "WEB1.example.org:1" };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		assert_true(admit_host(hosts[i], names));
}

static void test_other_hosts_are_refused(void **state)
{
	static const char *const hosts[] = {
		NULL,
		"",
		"[",
		"[::1",
		"[::1]x",
		"[localhost]",
		"example.org",
		"localhost.example.org",
		"127.0.0.1.example.org",
		"localhost:80@example.org",
	};

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		assert_false(admit_host(hosts[i], names));
}

static void test_only_the_whole_token_passes(void **state)
{
	static const char *const paths[] = { "", "/", "/abc", "/abcde/", "/abce/", "abcd/" };

	assert_string_equal(admit_token("/abcd/v1/status", "abcd"), "/v1/status");
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_null(admit_token(paths[i], "abcd"));
}

static void test_only_a_bearer_of_the_whole_token_passes(void **state)
{
	static const char *const headers[] = { NULL,	     "",	   "Bearer",
					       "Bearer ",    "Bearer abc", "Bearer abcde",
					       "Basic abcd", "abcd" };

	assert_true(admit_bearer("bearer  abcd", "abcd"));
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		assert_false(admit_bearer(headers[i], "abcd"));
}

static void test_a_star_matches_only_a_pid(void **state)
{
	static const char *const patterns[] = { "/p", "/p/*", "/p/*/history", NULL };
	static const char *const paths[] = {
		"/p/",
		"/p/*",
		"/p/1/",
		"/p/1/branches",
		"/p//history",
		"/p/1/history/../maps",
		"/p/123456789012",
	};
	char id[ADMIT_ID_SIZE];

	assert_ptr_equal(admit_path("/p/42/history", patterns, id), patterns[2]);
	assert_string_equal(id, "42");
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_null(admit_path(paths[i], patterns, id));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_addresses_and_listed_names_are_admitted),
		cmocka_unit_test(test_other_hosts_are_refused),
		cmocka_unit_test(test_only_the_whole_token_passes),
		cmocka_unit_test(test_only_a_bearer_of_the_whole_token_passes),
		cmocka_unit_test(test_a_star_matches_only_a_pid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
