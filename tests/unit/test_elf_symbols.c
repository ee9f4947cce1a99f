#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <gelf.h>

#include "fixtures.h"

static size_t count_plt_relocations(int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Elf_Scn *section = NULL;
	size_t names, n = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header))
		if (streq(elf_strptr(elf, names, header.sh_name), ".rela.plt"))
			n = header.sh_size / header.sh_entsize;
	elf_end(elf);
	return n;
}

static void test_every_stub_of_a_real_library_is_named(void **state)
{
	CLEANUP(name_fixture_freep) struct name_fixture *fixture = name_fixture_new();
	CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;
	CLEANUP(closep) int input = -1, output = file_with("", 0);
	struct elf_facts facts = {};
	struct rule_table *rules;
	size_t n_stubs = 0;
	Dl_info library;

	assert_true(dladdr(sd_event_new, &library));
	input = open(library.dli_fname, O_RDONLY | O_CLOEXEC);
	assert_int_equal(elf_symbols_parse((int[]){ input, -1 }, output, &facts), 0);
	assert_int_equal(rule_table_take(output, &fixture->cap, &rules), 0);
	rule_table_free(rules);
	assert_int_equal(symbol_table_load(&fixture->names, output, &table), 0);
	assert_int_not_equal(facts.build_id.size, 0);

	for (size_t i = 0; i < table->n_symbols; i++)
		n_stubs += !!strstr(name_text(&fixture->names, table->symbols[i].name), "@plt");
	assert_in_range(count_plt_relocations(input), 200, n_stubs);
}

static void test_another_kind_of_file_is_refused(void **state)
{
	CLEANUP(closep) int input = file_with("#!/bin/sh\n", 10);

	assert_int_equal(elf_symbols_parse((int[]){ input, -1 }, -1, &(struct elf_facts){}),
			 -ENOEXEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_stub_of_a_real_library_is_named),
		cmocka_unit_test(test_another_kind_of_file_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
