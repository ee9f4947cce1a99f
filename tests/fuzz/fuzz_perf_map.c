/* A perf map, read in one piece and in two, must give the same names. */
#include "../unit/fixtures.h"

static char *name_at(const struct perf_map *map, struct name_store *names, uint64_t address)
{
	struct symbol symbol = perf_map_lookup(map, address, NULL);

	return strdup(symbol.size ? name_text(names, symbol.name) : "");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(name_fixture_freep) struct name_fixture *fixture = name_fixture_new();
	CLEANUP(perf_map_deinit) struct perf_map whole = {}, pieces = {};
	struct map_progress once = {}, twice = {};

	map_read_text(&whole, &fixture->names, &once, data, size, true);
	map_read_text(&pieces, &fixture->names, &twice, data, size / 2, false);
	map_read_text(&pieces, &fixture->names, &twice, data, size, true);

	for (struct symbol_cursor cursor = { whole.layers[0] };
	     whole.n_layers > 0 && symbol_cursor_next(&cursor);) {
		uint64_t address = cursor.symbol.start;
		CLEANUP(freep) char *a = name_at(&whole, &fixture->names, address);
		CLEANUP(freep) char *b = name_at(&pieces, &fixture->names, address);

		if (!a[0] || !streq(a, b) || once.n_lines != twice.n_lines)
			abort();
	}
	return 0;
}
