/* An ELF file as the sandbox parses it, and the same bytes as a table that a rogue parser wrote. */
#include "../unit/fixtures.h"

static int load_and_read(int fd)
{
	CLEANUP(name_fixture_freep) struct name_fixture *fixture = name_fixture_new();
	CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;
	int r = symbol_table_load(&fixture->names, 0, fd, &table);

	for (struct symbol_cursor cursor = { table }; r == 0 && symbol_cursor_next(&cursor);) {
		struct symbol found = symbol_table_find(table, cursor.symbol.start, NULL);

		if (memcmp(&found, &cursor.symbol, sizeof(found)) != 0 ||
		    strlen(name_text(&fixture->names, found.name)) > NAME_BLOCK_MAX_BYTES)
			abort();
	}
	return r;
}

static int take_rules(int fd)
{
	struct cap cap = { .limit = UINT32_MAX };
	CLEANUP(rule_table_freep) struct rule_table *rules = NULL;
	int r = rule_table_take(fd, &cap, 0, &rules);

	for (uint64_t offset = 0; offset < 65536; offset += 61)
		if (rule_table_find(rules, offset).kind >= N_RULE_KINDS)
			abort();
	return r;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int input = file_with(data, size), output = file_with("", 0);
	CLEANUP(closep) int debug_output = file_with("", 0);
	const int inputs[] = { input, size % 2 ? input : -1 };
	struct elf_facts facts = {};

	if (elf_inspect(inputs, -1, &facts) == 0) {
		elf_check_debug_file(inputs, -1, &facts);
		if (elf_write_tables(inputs, output, &facts) == 0 &&
		    (take_rules(output) < 0 || load_and_read(output) < 0))
			abort();
		if (elf_write_debug_symbols(inputs, debug_output, &facts) == 0 &&
		    load_and_read(debug_output) < 0)
			abort();
	}
	elf_inspect(inputs, -1, &(struct elf_facts){ .start = size });
	load_and_read(input);
	take_rules(input);
	return 0;
}
