#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fixtures.h"
#include "symbols/kernel/kallsyms.h"

static int parse_as(const char *text, int output, struct kernel_call *call)
{
	CLEANUP(fclosep) FILE *file = fmemopen((void *)text, strlen(text), "r");

	return kallsyms_parse(file, output, call);
}

static int parse(const char *text, int output)
{
	return parse_as(text, output, &(struct kernel_call){});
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
	assert_int_equal(symbol_table_load(&fixture->names, 0, output, &table), 0);
	assert_string_equal(
		name_text(&fixture->names, symbol_table_find(table, 0xffffffff810000ff, NULL).name),
		"schedule");
	assert_int_equal(symbol_table_find(table, 0xffffffff81000100, NULL).size, 0);
	assert_string_equal(
		name_text(&fixture->names, symbol_table_find(table, 0xffffffffc0001010, NULL).name),
		"probe\t[e1000]");
}

static void test_the_text_of_another_boot_is_moved_and_has_no_modules(void **state)
{
	CLEANUP(name_fixture_freep) struct name_fixture *fixture = name_fixture_new();
	CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;
	struct kernel_call call = { .recorded = { .landmark = "_text",
						  .address = 0xffffffff9a000000 } };
	CLEANUP(closep) int output = file_with("", 0);

	assert_int_equal(parse_as("ffffffff81000000 T _text\nffffffff81000040 T schedule\n"
				  "ffffffff81000100 T _etext\nffffffffc0001000 t probe\t[e1000]\n",
				  output, &call),
			 0);
	assert_int_equal(symbol_table_load(&fixture->names, 0, output, &table), 0);
	assert_int_equal(table->n_symbols, 2);
	assert_string_equal(
		name_text(&fixture->names, symbol_table_find(table, 0xffffffff9a000041, NULL).name),
		"schedule");
	assert_int_equal(call.layout.text_start, 0xffffffff9a000000);
}

static void test_hidden_addresses_are_refused(void **state)
{
	assert_int_equal(parse("0000000000000000 T schedule\n", -1), -EACCES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_function_ends_at_the_next_symbol),
		cmocka_unit_test(test_the_text_of_another_boot_is_moved_and_has_no_modules),
		cmocka_unit_test(test_hidden_addresses_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
