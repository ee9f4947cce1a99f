#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>

#include "elf/demangle.h"
#include "fixtures.h"

static void test_every_stub_and_function_of_a_real_library_is_found(void **state)
{
	CLEANUP(name_fixture_freep) struct name_fixture *fixture = name_fixture_new();
	CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;
	CLEANUP(rule_table_freep) struct rule_table *rules = NULL;
	CLEANUP(closep) int input = -1, output = file_with("", 0);
	CLEANUP(elf_file_deinit) struct elf_file file = {};
	size_t n_stubs = 0, n_bounded = 0;
	struct elf_facts facts = {};
	GElf_Shdr relocations;
	Dl_info library;

	assert_true(dladdr(sd_event_new, &library));
	input = open(library.dli_fname, O_RDONLY | O_CLOEXEC);
	assert_int_equal(elf_inspect((int[]){ input, -1 }, output, &facts), 0);
	assert_int_not_equal(facts.clues.build_id.size, 0);
	assert_int_equal(elf_write_tables((int[]){ input, -1 }, output, &facts), 0);
	assert_int_equal(rule_table_take(output, &fixture->cap, 0, &rules), 0);
	assert_int_equal(symbol_table_load(&fixture->names, 0, output, &table), 0);

	for (struct symbol_cursor cursor = { table }; symbol_cursor_next(&cursor);) {
		const struct symbol *symbol = &cursor.symbol;
		const char *name = name_text(&fixture->names, symbol->name);
		struct extent bounds;

		n_stubs += !!strstr(name, "@plt");
		if (!skip_prefix(name, "sd_"))
			continue;
		assert_true(rule_table_find_function(rules, symbol_end(symbol) - 1, &bounds.start,
						     &bounds.end));
		n_bounded += bounds.start == symbol->start && bounds.end == symbol_end(symbol);
	}
	assert_int_equal(elf_file_map(&file, input, 0), 0);
	assert_true(elf_file_find_section(&file, ".rela.plt", &relocations));
	assert_in_range(relocations.sh_size / relocations.sh_entsize, 200, n_stubs);
	assert_in_range(n_bounded, 500, table->n_symbols);
}

static void test_another_kind_of_file_is_refused(void **state)
{
	CLEANUP(closep) int input = file_with("#!/bin/sh\n", 10);

	assert_int_equal(elf_inspect((int[]){ input, -1 }, -1, &(struct elf_facts){}), -ENOEXEC);
}

static void assert_demangles(const char *mangled, const char *expected)
{
	CLEANUP(buffer_deinit) struct buffer out = {};

	demangle(mangled, &out);
	assert_string_equal(out.bytes, expected);
}

static void test_what_follows_a_mangled_name_stays(void **state)
{
	assert_demangles("_ZN1a1bEl@plt", "a::b(long)@plt");
	assert_demangles("_ZN1a1bEl.cold", "a::b(long) [clone .cold]");
	assert_demangles("_ZN1a1b17h0123456789abcdefE.llvm.1234", "a::b");
	assert_demangles("_RNvCs1234_1a1b.llvm.1234", "a::b");
	assert_demangles("_Znonsense", "_Znonsense");
}

static void test_a_long_name_is_demangled(void **state)
{
	char mangled[12100] = "_Z1f", expected[12100] = "f(";

	for (size_t i = 0; i < 500; i++) {
		sprintf(mangled + strlen(mangled), "20type_%015zu", i);
		sprintf(expected + strlen(expected), "type_%015zu%s", i, i < 499 ? ", " : ")");
	}
	assert_demangles(mangled, expected);
}

/* Each argument is a pair of the one before, so the last is 2^30 names long. */
static void test_a_name_that_explodes_is_cut(void **state)
{
	CLEANUP(buffer_deinit) struct buffer out = {};
	char mangled[1024] = "_Z1f1PIiiE";

	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRST"; *digit; digit++)
		sprintf(mangled + strlen(mangled), "S_IS%c_S%c_E", *digit, *digit);
	demangle(mangled, &out);
	assert_int_equal(out.size, DEMANGLED_MAX_BYTES + sizeof("..."));
	assert_non_null(skip_prefix((char *)out.bytes, "f(P<int, int>, P<P<int, int>"));
}

/* It declares 62^11 lifetimes in a part of the name that is not printed. */
static void test_a_name_that_would_take_years_stays_mangled(void **state)
{
	assert_demangles("_RMNvNlIC0FGFFFFFFFFFFF_", "_RMNvNlIC0FGFFFFFFFFFFF_");
	assert_demangles("_ZN1a1bEl", "a::b(long)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_stub_and_function_of_a_real_library_is_found),
		cmocka_unit_test(test_another_kind_of_file_is_refused),
		cmocka_unit_test(test_what_follows_a_mangled_name_stays),
		cmocka_unit_test(test_a_long_name_is_demangled),
		cmocka_unit_test(test_a_name_that_explodes_is_cut),
		cmocka_unit_test(test_a_name_that_would_take_years_stays_mangled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
