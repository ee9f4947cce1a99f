#include "symbols/elf/elf_parsers.h"

#include "base/memory.h"
#include "elf/functions.h"
#include "symbols/elf/elf_rules.h"
#include "symbols/table_writer.h"

int elf_inspect(const int inputs[2], int output, void *context)
{
	CLEANUP(elf_file_deinit) struct elf_file file = {};
	struct elf_facts *facts = context;
	uint64_t start = facts->start ? elf_find_embedded(inputs[0], facts->start) : 0;
	int r = facts->start && !start ? -ENOEXEC : elf_file_map(&file, inputs[0], start);

	if (r == 0)
		*facts = (struct elf_facts){ start, file.layout, elf_file_debug_clues(&file),
					     elf_file_is_stripped(&file) };
	return r;
}

int elf_check_debug_file(const int inputs[2], int output, void *context)
{
	CLEANUP(elf_file_deinit) struct elf_file debug = {};
	const struct elf_facts *facts = context;

	return elf_file_map(&debug, inputs[0], 0) == -ENOMEM
		       ? -ENOMEM
		       : (int)debug_file_check(&facts->clues, &debug);
}

static int64_t keep_name(const char *name, size_t length, void *writer)
{
	return table_writer_add_name(writer, name, length);
}

static int write_symbols(struct elf_file *file, struct elf_file *debug,
			 const struct elf_layout *layout, int output)
{
	CLEANUP(table_writer_freep) struct table_writer *writer = table_writer_new(output);
	CLEANUP(elf_functions_deinit)
	struct elf_functions functions = { file, debug, layout, keep_name, writer };
	int r = writer ? elf_functions_read(&functions) : -ENOMEM;

	for (size_t i = 0; r == 0 && i < functions.n; i++) {
		const struct elf_function *function = &functions.items[i];

		r = table_writer_put(writer, &(struct symbol){ function->offset, function->size,
							       function->name });
	}
	return r ?: table_writer_finish(writer);
}

int elf_write_tables(const int inputs[2], int output, void *context)
{
	CLEANUP(elf_file_deinit) struct elf_file file = {}, debug = {};
	const struct elf_facts *facts = context;
	int r = elf_file_map(&file, inputs[0], facts->start);

	if (r == 0 && inputs[1] >= 0 && elf_file_map(&debug, inputs[1], 0) < 0)
		r = -ESTALE;
	r = r ?: write_symbols(&file, &debug, &file.layout, output);
	elf_file_deinit(&debug);
	r = r ?: elf_rules_write(&file, output);
	memory_trim();
	return r;
}

int elf_write_debug_symbols(const int inputs[2], int output, void *context)
{
	CLEANUP(elf_file_deinit) struct elf_file debug = {};
	const struct elf_facts *facts = context;

	return elf_file_map(&debug, inputs[0], 0)
		       ?: write_symbols(&(struct elf_file){}, &debug, &facts->layout, output);
}

void elf_facts_clean(struct elf_facts *facts)
{
	struct build_id *id = &facts->clues.build_id;
	char *link = facts->clues.link.name;

	facts->layout.n_segments = MIN(facts->layout.n_segments, ELF_SEGMENTS_MAX);
	id->size = MIN(id->size, BUILD_ID_MAX);
	memset(id->bytes + id->size, 0, BUILD_ID_MAX - id->size);
	link[NAME_MAX] = '\0';
	if (strchr(link, '/'))
		link[0] = '\0';
}
