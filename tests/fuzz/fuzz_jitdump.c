/* A jitdump, as the sandbox parses it for the daemon, and as `annotate` reads it. */
#include "../unit/fixtures.h"
#include "jit/jitdump.h"
#include "symbols/jit/dump_entry.h"
#include "symbols/jit/dump_parser.h"

static void read_entry(const char *text)
{
	struct dump_entry entry;
	struct rule rule;

	if (!dump_entry_decode(text, &entry))
		return;
	for (uint64_t offset = 0; offset < MIN(entry.size, 64); offset += 3)
		if (dump_entry_find_rule(&entry, offset, &rule) && rule.kind >= N_RULE_KINDS)
			abort();
}

/* Goes on from @progress, in a file that has grown to @size bytes. */
static void parse(const uint8_t *data, size_t size, struct map_progress *progress)
{
	CLEANUP(name_fixture_freep) struct name_fixture *fixture = name_fixture_new();
	CLEANUP(symbol_table_unrefp) struct symbol_table *table = NULL;
	CLEANUP(closep) int input = file_with(data, size), output = file_with("", 0);
	struct map_chunk chunk = map_chunk_next(*progress, size);

	if (dump_chunk_parse((int[]){ input, -1 }, output, &chunk) < 0 ||
	    symbol_table_load(&fixture->names, 0, output, &table) < 0)
		abort();
	for (struct symbol_cursor cursor = { table }; symbol_cursor_next(&cursor);)
		read_entry(name_text(&fixture->names, cursor.symbol.name));
	*progress = chunk.progress;
}

static void read_lines(struct bytes in)
{
	struct jitdump_function function;
	struct jitdump_header header;
	struct jitdump_line line = {};

	if (jitdump_read_header(&in, &header) != JITDUMP_WHOLE)
		return;
	while (jitdump_read_function(&in, &function) >= JITDUMP_OTHER) {
		jitdump_lines_bias(&function);
		while (jitdump_next_line(&function.lines, &line))
			if (strlen(line.file) > JITDUMP_RECORD_MAX_BYTES)
				abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(freep) char *text = strndup((const char *)data, size);
	struct map_progress once = {}, twice = {};

	parse(data, size, &once);
	parse(data, size / 2, &twice);
	parse(data, size, &twice);
	if (once.n_lines != twice.n_lines || once.offset != twice.offset)
		abort();
	read_lines((struct bytes){ data, size });

	/* The same bytes, as an entry that a rogue parser wrote. */
	read_entry(text);
	return 0;
}
