#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fixtures.h"
#include "symbols/kernel/kallsyms.h"

static int parse(const char *text, int output)
{
	CLEANUP(fclosep) FILE *file = fmemopen((void *)text, strlen(text), "r");

	return kallsyms_parse(file, output, &(struct kernel_layout){});
}

static void test_a_function_ends_at_the_next_symbol(void **state)
{
	CLEANUP(name_fixture_freep) struct name_fixture *fixture = name_fixture_new();
	CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;
	CLEANUP(closep) int output = file_with("", 0);

	assert_int_equal(parse("ffffffffc0001000 t probe\t[e1000]\nffffffff81000000 T schedule\n"
			       "ffffffff81000100 D jiffies\n",
			       output),
			 0);
	assert_int_equal(symbol_table_load(&fixture->names, output, &table), 0);
	assert_string_equal(
		name_text(&fixture->names, symbol_table_find(table, 0xffffffff810000ff)->name),
		"schedule");
	assert_null(symbol_table_find(table, 0xffffffff81000100));
	assert_string_equal(
		name_text(&fixture->names, symbol_table_find(table, 0xffffffffc0001010)->name),
		"probe\t[e1000]");
}

static void test_hidden_addresses_are_refused(void **state)
{
	assert_int_equal(parse("0000000000000000 T schedule\n", -1), -EACCES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_function_ends_at_the_next_symbol),
		cmocka_unit_test(test_hidden_addresses_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
