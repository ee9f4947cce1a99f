/* A .gopclntab, from which come both names and unwind rules. */
#include "../unit/fixtures.h"
#include "elf/functions.h"
#include "one_section.h"
#include "symbols/elf/elf_rules.h"

static int64_t keep_name(const char *name, size_t length, void *context)
{
	if (memchr(name, '\0', length))
		abort();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(freep) uint8_t *image = NULL;
	CLEANUP(elf_file_deinit) struct elf_file file = {};
	CLEANUP(elf_functions_deinit)
	struct elf_functions functions = { &file, &(struct elf_file){}, &file.layout, keep_name };
	CLEANUP(closep) int output = file_with("", 0);
	struct cap cap = { .limit = UINT32_MAX };
	CLEANUP(rule_table_freep) struct rule_table *rules = NULL;

	open_with_section(&file, &image, ".gopclntab", SHF_ALLOC, (struct bytes){ data, size });
	if (elf_functions_read(&functions) < 0 || elf_rules_write(&file, output) < 0 ||
	    rule_table_take(output, &cap, 0, &rules) < 0)
		abort();
	for (size_t i = 1; i < functions.n; i++)
		if (functions.items[i].offset <
		    functions.items[i - 1].offset + functions.items[i - 1].size)
			abort();
	return 0;
}
